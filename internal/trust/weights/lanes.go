package weights

import (
	"encoding/binary"
)

// This file works on 8 bytes at a time, as several numbers side by side. Every slice's length is a multiple of 8.

var le = binary.LittleEndian

// lanes has the lowest and the highest bit of each number in a word set, and the distance between them.
type lanes struct {
	low, high uint64
	top       uint
}

func lanesOf(width int) lanes {
	l := lanes{top: uint(8*width - 1)}
	for at := 0; at < 64; at += 8 * width {
		l.low |= 1 << at
	}
	l.high = l.low << l.top
	return l
}

// fill sets all bits of the numbers whose lowest bit is set in bits.
func (l lanes) fill(bits uint64) uint64 { return bits<<(l.top&63)<<1 - bits }

func (l lanes) rotateLeft(to, from []byte) {
	for i := 0; i+8 <= len(from); i += 8 {
		x := le.Uint64(from[i : i+8])
		le.PutUint64(to[i:i+8], x<<1&^l.low|x&l.high>>(l.top&63))
	}
}

func (l lanes) rotateRight(to, from []byte) {
	for i := 0; i+8 <= len(from); i += 8 {
		x := le.Uint64(from[i : i+8])
		le.PutUint64(to[i:i+8], x>>1&^l.high|x&l.low<<(l.top&63))
	}
}

// subtract takes the numbers as integers, so that every NaN comes back as it was. Its results are in zigzag form,
// in which a small step in either direction is a small number.
func (l lanes) subtract(to, from, base []byte) {
	high, top := l.high, l.top&63
	step := func(to, from, base []byte) {
		x, y := le.Uint64(from), le.Uint64(base)
		d := (x | high) - (y &^ high)
		signs := ^(d ^ x ^ y) & high
		le.PutUint64(to, (d&^high)<<1^(signs<<1-signs>>top))
	}
	i := 0
	for ; i+32 <= len(from); i += 32 { // Four words share their checks of bounds.
		t, f, b := (*[32]byte)(to[i:i+32]), (*[32]byte)(from[i:i+32]), (*[32]byte)(base[i:i+32])
		step(t[:], f[:], b[:])
		step(t[8:], f[8:], b[8:])
		step(t[16:], f[16:], b[16:])
		step(t[24:], f[24:], b[24:])
	}
	for ; i < len(from); i += 8 {
		step(to[i:], from[i:], base[i:])
	}
}

func (l lanes) add(to, from, base []byte) {
	for i := 0; i+8 <= len(from); i += 8 {
		z, y := le.Uint64(from[i:i+8]), le.Uint64(base[i:i+8])
		d := (z >> 1 &^ l.high) ^ l.fill(z&l.low)
		le.PutUint64(to[i:i+8], ((d&^l.high)+(y&^l.high))^((d^y)&l.high))
	}
}

// trade exchanges the upper parts in a for the lower parts in b. lower has the bits of the lower parts set.
func trade(a, b, lower uint64, partBits uint) (uint64, uint64) {
	t := (a>>partBits ^ b) & lower
	return a ^ t<<partBits, b ^ t
}

const (
	lowerHalf  = 0x00000000ffffffff
	lowerPairs = 0x0000ffff0000ffff
	lowerBytes = 0x00ff00ff00ff00ff
)

// split puts the even bytes before the odd ones. Done once for each doubling of the width, it leaves every number's
// first byte, then every second byte, and so on.
func split(to, from []byte) {
	even, odd := to[:len(from)/2], to[len(from)/2:len(from)]
	i := 0
	for ; i+8 <= len(even); i += 8 {
		both := (*[16]byte)(from[2*i : 2*i+16])
		a, b := trade(le.Uint64(both[:8]), le.Uint64(both[8:]), lowerHalf, 32)
		a, b = trade(a, b, lowerPairs, 16)
		a, b = trade(a, b, lowerBytes, 8)
		le.PutUint64(even[i:i+8:i+8], a)
		le.PutUint64(odd[i:i+8:i+8], b)
	}
	for ; i < len(even); i++ {
		even[i], odd[i] = from[2*i], from[2*i+1]
	}
}

// join undoes split.
func join(to, from []byte) {
	even, odd := from[:len(from)/2], from[len(from)/2:]
	i := 0
	for ; i+8 <= len(even); i += 8 {
		a, b := trade(le.Uint64(even[i:i+8:i+8]), le.Uint64(odd[i:i+8:i+8]), lowerBytes, 8)
		a, b = trade(a, b, lowerPairs, 16)
		a, b = trade(a, b, lowerHalf, 32)
		both := (*[16]byte)(to[2*i : 2*i+16])
		le.PutUint64(both[:8], a)
		le.PutUint64(both[8:], b)
	}
	for ; i < len(even); i++ {
		to[2*i], to[2*i+1] = even[i], odd[i]
	}
}
