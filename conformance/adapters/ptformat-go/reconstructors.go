package main

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
)

// What these name and reconstruct does not read is refused: as a record, its tensor would be lost silently.
var (
	reconstructor = regexp.MustCompile(`^torch\.(` +
		`_utils\._rebuild_(tensor|tensor_v2|tensor_v3|qtensor|parameter|parameter_with_state|parameter_v2)|` +
		`_utils\._rebuild_(sparse_tensor|sparse_csr_tensor|nested_tensor|meta_tensor_no_storage|wrapper_subclass)|` +
		`_utils\._rebuild_(device_tensor_from_cpu_tensor|device_tensor_from_numpy|xla_tensor|mlc_tensor)|` +
		`_?tensor\._rebuild_from_type|_tensor\._rebuild_from_type_v2|` +
		`nested\._internal\.nested_tensor\._rebuild_njt)$`)
	earlyClass = regexp.MustCompile(`^torch\.(autograd\.variable\.Variable|nn\.parameter\.Parameter|` +
		`(cuda\.)?(Double|Float|Half|Long|Int|Short|Char|Byte)(Tensor|Storage))$`)
	otherClass = regexp.MustCompile(`^torch(\.cuda)?(\.sparse|\.storage|\._tensor)?\.([A-Z]\w*)?(Tensor|Storage)$`)
)

var errArguments = errors.New("tensor.arguments: wrong number or types of arguments to a reconstructor")

// reconstruct gives nil if name is no reconstructor.
func (m *machine) reconstruct(name string, args []value) (value, error) {
	switch name {
	case "torch._utils._rebuild_tensor":
		return rebuildEarly(args)
	case "torch._utils._rebuild_tensor_v2":
		return rebuildDense(args, nil)
	case "torch._utils._rebuild_tensor_v3":
		return rebuildWithDtype(args)
	case "torch._utils._rebuild_qtensor":
		return m.rebuildQuantized(args)
	case "torch._utils._rebuild_parameter":
		return m.rebuildParameter(args, 3)
	case "torch._utils._rebuild_parameter_with_state", "torch._utils._rebuild_parameter_v2":
		return m.rebuildParameter(args, 4)
	}
	if isFromType(name) {
		return m.rebuildFromType(args)
	}
	if reconstructor.MatchString(name) || earlyClass.MatchString(name) {
		return nil, fmt.Errorf("tensors that are made by %s are not supported", name)
	}
	if otherClass.MatchString(name) {
		return nil, fmt.Errorf("early.other-classes: %.80q is a class of tensor or storage", name)
	}
	return nil, nil
}

var reserved = regexp.MustCompile(`^torch\.(_utils|_tensor)\._rebuild_`)

// refuseUnknownReconstructor keeps a listing from leaving out the tensor that such a call makes.
func refuseUnknownReconstructor(r *record, lim *limits) error {
	g, _ := r.callable.(global)
	found, cost := reserved.MatchString(g.fullName()) || holdsView(r.args), length(g)
	for _, arg := range r.args {
		if t, ok := arg.(*tuple); ok {
			found, cost = found || holdsView(t.items), cost+len(t.items)
		}
	}
	if found {
		return fmt.Errorf("tensor.unknown: a tensor is made by %.80q", g.fullName())
	}
	return lim.charge(cost)
}

// holdsView tells whether a storage is followed by what can be a shape.
func holdsView(items []value) bool {
	start := slices.IndexFunc(items, is[storage])
	return start >= 0 && slices.ContainsFunc(items[start:], func(v value) bool {
		sizes, ok := asSequence(v)
		return ok && (len(sizes) == 0 || is[int64](sizes[0]) || is[*big.Int](sizes[0]))
	})
}

func isFromType(name string) bool {
	return name == "torch._tensor._rebuild_from_type_v2" ||
		name == "torch._tensor._rebuild_from_type" ||
		name == "torch.tensor._rebuild_from_type"
}

// isClass allows a record, for a class that was pickled by value.
func isClass(v value) bool { return is[global](v) || is[*record](v) }

func rebuildEarly(args []value) (*tensor, error) {
	if len(args) != 4 {
		return nil, errArguments
	}
	// Early releases had no rank 0, and wrote an empty vector so.
	size, isSize := asSequence(args[2])
	stride, isStride := asSequence(args[3])
	if s, ok := args[0].(storage); ok && s.size == 0 && isSize && isStride && len(size)+len(stride) == 0 {
		zero := &tuple{items: []value{int64(0)}}
		return newView(s, args[1], zero, zero, nil)
	}
	return newView(args[0], args[1], args[2], args[3], nil)
}

// rebuildDense takes the arguments of _rebuild_tensor_v2.
func rebuildDense(args []value, dt *dtype) (value, error) {
	if len(args) < 6 || len(args) > 7 || !is[bool](args[4]) {
		return nil, errArguments
	}
	t, err := newView(args[0], args[1], args[2], args[3], dt)
	if err == nil && len(args) == 7 && args[6] != nil {
		err = t.setFlags(args[6])
	}
	return t, err
}

func rebuildWithDtype(args []value) (value, error) {
	if len(args) < 7 {
		return nil, errArguments
	}
	dt := dtypeOfGlobal(args[6])
	if dt == nil {
		return nil, errors.New("tensor.dtype: the dtype argument is not a dtype")
	}
	return rebuildDense(append(args[:6:6], args[7:]...), dt)
}

func (m *machine) rebuildParameter(args []value, arity int) (value, error) {
	if len(args) != arity || !is[*tensor](args[0]) || !is[bool](args[1]) {
		return nil, errArguments
	}
	t := *args[0].(*tensor)
	if arity == 3 || args[3] == nil || is[*dict](args[3]) && length(args[3]) == 0 {
		return &t, nil
	}
	return &t, m.setState(&t, args[3])
}

func (m *machine) rebuildFromType(args []value) (value, error) {
	if len(args) != 4 || !isClass(args[1]) || !is[*tuple](args[2]) {
		return nil, errArguments
	}
	f, ok := args[0].(global)
	if !ok || isFromType(f.fullName()) {
		return nil, errArguments
	}
	inner, err := m.call(f, args[2])
	if err != nil {
		return nil, err
	}
	t, ok := inner.(*tensor)
	if !ok {
		return nil, errArguments
	}
	return t, m.setState(t, args[3])
}
