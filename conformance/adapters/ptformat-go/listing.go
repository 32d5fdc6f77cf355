package main

import "strings"

type row struct {
	name   string
	tensor *tensor
}

// A node is a value that the walk can enter.
type node struct {
	value       value
	children    []link
	parents     []*node
	holdsTensor bool
	seen, open  bool
	isModule    bool
	detours     int // the fewest on any path from the root, or -1 until that is known
}

type link struct {
	edge
	node *node
}

type walker struct {
	rows    []row
	repeats budget
	limits  *limits
}

// listTensors leaves out the optional rows of bare storages and NumPy values.
func listTensors(root value, lim *limits) ([]row, error) {
	start, err := buildGraph(root, lim)
	if err != nil {
		return nil, err
	}
	countDetours(start)
	w := walker{repeats: budget{"repetition of shared values", maxRepeats}, limits: lim}
	err = w.walk(start, nil, 0, 0)
	return w.rows, err
}

// buildGraph visits each value once and without recursion, so that deep or much
// shared values cost little as long as they hold no tensor.
func buildGraph(root value, lim *limits) (*node, error) {
	start := &node{value: root, detours: -1}
	nodes := map[value]*node{root: start}
	var tensors []*node
	for queue := []*node{start}; len(queue) > 0; queue = queue[1:] {
		n := queue[0]
		if is[*tensor](n.value) {
			tensors = append(tensors, n)
		}
		if r, ok := n.value.(*record); ok {
			if err := refuseUnknownReconstructor(r, lim); err != nil {
				return nil, err
			}
		}
		edges := edgesOf(n.value)
		n.isModule = isModule(edges)
		if err := lim.charge(len(edges)); err != nil {
			return nil, err
		}
		for _, e := range edges {
			if !isSearched(e.value) {
				continue
			}
			child := nodes[e.value]
			if child == nil {
				child = &node{value: e.value, detours: -1}
				nodes[e.value] = child
				queue = append(queue, child)
			}
			child.parents = append(child.parents, n)
			n.children = append(n.children, link{e, child})
		}
	}
	for queue := tensors; len(queue) > 0; queue = queue[1:] {
		if n := queue[0]; !n.holdsTensor {
			n.holdsTensor = true
			queue = append(queue, n.parents...)
		}
	}
	return start, nil
}

func countDetours(start *node) {
	for count, level := 0, []*node{start}; len(level) > 0; count++ {
		var next []*node
		for ; len(level) > 0; level = level[1:] {
			n := level[0]
			if n.detours >= 0 {
				continue
			}
			n.detours = count
			for _, child := range n.children {
				if child.detour {
					next = append(next, child.node)
				} else {
					level = append(level, child.node)
				}
			}
		}
		level = next
	}
}

func (w *walker) walk(n *node, path []string, depth, detours int) error {
	if depth > maxNesting {
		return errNesting
	}
	if n.seen {
		if err := w.repeats.spend(int64(1 + len(n.children))); err != nil {
			return err
		}
	}
	n.seen, n.open = true, true
	defer func() { n.open = false }()
	if t, ok := n.value.(*tensor); ok {
		if err := w.addRow(path, t); err != nil {
			return err
		}
	}
	for _, child := range n.children {
		if child.node.open || !child.node.holdsTensor {
			continue
		}
		taken := detours
		if child.detour {
			taken++
		}
		if child.node.isModule && taken > child.node.detours {
			continue
		}
		childPath := path
		if !child.inline {
			name, err := step(child.key, child.position, w.limits)
			if err != nil {
				return err
			}
			childPath = append(path, name)
		}
		if err := w.walk(child.node, childPath, depth+1, taken); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) addRow(path []string, t *tensor) error {
	cost := len(t.shape)
	for _, name := range path {
		cost += len(name) + 1
	}
	if err := w.limits.charge(cost); err != nil {
		return err
	}
	w.rows = append(w.rows, row{strings.Join(path, "."), t})
	return w.limits.content.spend(t.contentSize())
}
