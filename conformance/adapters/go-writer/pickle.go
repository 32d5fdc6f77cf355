package main

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"slices"
)

// A value is one of these, a Tensor, nil, a bool, an int64, a *big.Int, a float64, a string or a []byte.
type (
	Dict  []any // Keys and values in turn.
	List  []any
	Tuple []any
)

type (
	global       struct{ module, name string }
	persistentID Tuple
	call         struct {
		function global
		args     Tuple
	}
)

// A pickler keeps to the opcodes of writer.protocol. It needs no memo: tensors are tied by their storage's key.
type pickler struct {
	out      []byte
	keys     map[*Storage]int
	storages []*Storage
	err      error
}

func (p *pickler) put(text string) { p.out = append(p.out, text...) }

func (p *pickler) between(opening string, items []any, closing string) {
	p.put(opening)
	for _, item := range items {
		p.value(item)
	}
	p.put(closing)
}

func (p *pickler) value(value any) {
	switch v := value.(type) {
	case nil:
		p.put("N")
	case bool:
		p.put(map[bool]string{true: "\x88", false: "\x89"}[v])
	case int64:
		p.integer(big.NewInt(v))
	case *big.Int:
		p.integer(v)
	case float64:
		p.out = binary.BigEndian.AppendUint64(append(p.out, 'G'), math.Float64bits(v))
	case string:
		p.out = append(binary.LittleEndian.AppendUint32(append(p.out, 'X'), uint32(len(v))), v...)
	case []byte:
		latin1 := make([]rune, len(v))
		for at, b := range v {
			latin1[at] = rune(b)
		}
		p.value(call{global{"_codecs", "encode"}, Tuple{string(latin1), "latin1"}})
	case Dict:
		p.between("}(", v, "u")
	case List:
		p.between("](", v, "e")
	case Tuple:
		p.between("(", v, "t")
	case persistentID:
		p.between("(", v, "tQ")
	case global:
		p.put("c" + v.module + "\n" + v.name + "\n")
	case call:
		p.between("", []any{v.function, v.args}, "R")
	case Tensor:
		p.value(p.rebuilding(v))
	default:
		p.err = fmt.Errorf("cannot write a %T", value)
	}
}

func (p *pickler) integer(number *big.Int) {
	if number.BitLen() < 32 {
		p.out = binary.LittleEndian.AppendUint32(append(p.out, 'J'), uint32(number.Int64()))
		return
	}
	length := number.BitLen()/8 + 1
	if length > 255 {
		p.err = fmt.Errorf("an integer of %d bytes needs LONG4, which weights_only refuses", length)
	}
	modulus := new(big.Int).Lsh(big.NewInt(1), uint(8*length))
	twosComplement := new(big.Int).Mod(number, modulus).FillBytes(make([]byte, length))
	slices.Reverse(twosComplement)
	p.out = append(append(p.out, 0x8a, byte(length)), twosComplement...)
}
