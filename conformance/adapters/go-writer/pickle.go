package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
)

// Python's containers. A Dict is a slice, because its order has to be kept.
type (
	List  []any
	Tuple []any
	Dict  []Entry
	Entry struct{ Key, Value any }
)

// What a pickle spells tensors and bytes with.
type (
	global struct{ module, name string }
	call   struct {
		function  global
		arguments Tuple
	}
	persistentID Tuple
)

// torch.load accepts only a part of protocol 2 by default. These are all in it.
const (
	opProto      = 0x80
	opStop       = '.'
	opMark       = '('
	opNone       = 'N'
	opNewTrue    = 0x88
	opNewFalse   = 0x89
	opBinInt     = 'J'
	opLong1      = 0x8a
	opBinFloat   = 'G'
	opBinUnicode = 'X'
	opTuple      = 't'
	opEmptyList  = ']'
	opAppends    = 'e'
	opEmptyDict  = '}'
	opSetItems   = 'u'
	opGlobal     = 'c'
	opReduce     = 'R'
	opBinPersID  = 'Q'
)

// A pickler encodes a value, and collects the storages that it mentions.
type pickler struct {
	bytes.Buffer
	storages storageTable
}

func (p *pickler) writePickle(root any) error {
	p.Write([]byte{opProto, 2})
	return p.writeThen(opStop, root)
}

// writeThen writes values, and then the opcode that takes them off the stack.
func (p *pickler) writeThen(opcode byte, values ...any) error {
	for _, value := range values {
		if err := p.writeValue(value); err != nil {
			return err
		}
	}
	return p.WriteByte(opcode)
}

func (p *pickler) writeValue(value any) error {
	switch v := value.(type) {
	case nil:
		p.WriteByte(opNone)
	case bool:
		if v {
			p.WriteByte(opNewTrue)
		} else {
			p.WriteByte(opNewFalse)
		}
	case int64:
		return p.writeInteger(big.NewInt(v))
	case *big.Int:
		return p.writeInteger(v)
	case float64:
		p.Write(binary.BigEndian.AppendUint64([]byte{opBinFloat}, math.Float64bits(v)))
	case string:
		p.Write(binary.LittleEndian.AppendUint32([]byte{opBinUnicode}, uint32(len(v))))
		p.WriteString(v)
	case []byte:
		// Protocol 2 has no opcode for bytes.
		return p.writeValue(call{global{"_codecs", "encode"}, Tuple{latin1Text(v), "latin1"}})
	case Tuple:
		p.WriteByte(opMark)
		return p.writeThen(opTuple, v...)
	case List:
		p.Write([]byte{opEmptyList, opMark})
		return p.writeThen(opAppends, v...)
	case Dict:
		var keysAndValues []any
		for _, entry := range v {
			keysAndValues = append(keysAndValues, entry.Key, entry.Value)
		}
		p.Write([]byte{opEmptyDict, opMark})
		return p.writeThen(opSetItems, keysAndValues...)
	case Tensor:
		rebuild, err := v.rebuildCall(&p.storages)
		if err != nil {
			return err
		}
		return p.writeValue(rebuild)
	case global:
		fmt.Fprintf(p, "%c%s\n%s\n", opGlobal, v.module, v.name)
	case call:
		return p.writeThen(opReduce, v.function, v.arguments)
	case persistentID:
		return p.writeThen(opBinPersID, Tuple(v))
	default:
		return fmt.Errorf("cannot save a value of type %T", value)
	}
	return nil
}

func (p *pickler) writeInteger(n *big.Int) error {
	// Leave room for the sign. In two's complement, -x needs the bits of x-1.
	bits := n.BitLen() + 1
	if n.Sign() < 0 {
		bits = new(big.Int).Not(n).BitLen() + 1
	}
	if bits <= 32 {
		p.Write(binary.LittleEndian.AppendUint32([]byte{opBinInt}, uint32(n.Int64())))
		return nil
	}
	size := (bits + 7) / 8
	if size > math.MaxUint8 {
		return fmt.Errorf("cannot save an integer of %d bytes: torch.load takes at most 255 by default", size)
	}
	modulus := new(big.Int).Lsh(big.NewInt(1), uint(8*size))
	bigEndian := new(big.Int).Mod(n, modulus).FillBytes(make([]byte, size))
	p.Write([]byte{opLong1, byte(size)})
	for i := size - 1; i >= 0; i-- {
		p.WriteByte(bigEndian[i])
	}
	return nil
}

// latin1Text has one code point for each byte.
func latin1Text(data []byte) string {
	codePoints := make([]rune, len(data))
	for i, b := range data {
		codePoints[i] = rune(b)
	}
	return string(codePoints)
}
