package redact

import (
	"slices"
	"strings"
	"sync"
)

// A shapeIndex finds the few positions of a text at which a shape may start.
//
// The first four bytes of a trigger hold two trigrams, and one of them lies at
// an odd position. So one table look-up for every second position is enough.
type shapeIndex struct {
	trigrams [1 << slotBits]uint8  // 1 for each trigram of a trigger
	starts   [1 << slotBits]uint16 // by the first four bytes: an index into buckets, or 0
	shapes   []shape
	buckets  [][]int // indexes into shapes
}

const slotBits = 14

// folded returns the first four bytes of s as a number that ignores case.
func folded(s string) uint32 {
	return uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24 | 0x20202020
}

// trigramSlot hashes three bytes: its multiplier shifts the fourth away.
func trigramSlot(s string) uint32 { return folded(s) * (0x9E3779 << 8) >> (32 - slotBits) }

func startSlot(s string) uint32 { return folded(s) * 0x9E3779B1 >> (32 - slotBits) }

var builtinShapes = sync.OnceValue(func() *shapeIndex {
	x := &shapeIndex{shapes: allShapes(), buckets: make([][]int, 1)}
	for i, sh := range x.shapes {
		for _, trigger := range sh.triggers {
			before, after, open := strings.Cut((trigger + "?")[:4], "?")
			if !open {
				x.add(before, i)
				continue
			}
			for b := range 256 {
				x.add(before+string([]byte{byte(b)})+after, i)
			}
		}
	}
	return x
})

func (x *shapeIndex) add(trigger string, shape int) {
	x.trigrams[trigramSlot(trigger)] = 1
	x.trigrams[trigramSlot(trigger[1:]+" ")] = 1
	slot := &x.starts[startSlot(trigger)]
	list := x.buckets[*slot]
	if slices.Contains(list, shape) {
		return
	}
	list = append(slices.Clone(list), shape)
	i := slices.IndexFunc(x.buckets, func(other []int) bool { return slices.Equal(other, list) })
	if i < 0 {
		i = len(x.buckets)
		x.buckets = append(x.buckets, list)
	}
	*slot = uint16(i)
}

const shapeBlock = 8

// skip returns the start of the first block from at on in which a shape may
// start. Inlined, its loop would share registers with the caller's.
//
//go:noinline
func (x *shapeIndex) skip(s string, at int) int {
	t := &x.trigrams
	for ; at+shapeBlock+3 <= len(s); at += shapeBlock {
		w := s[at : at+shapeBlock+3]
		if t[trigramSlot(w[1:])]|t[trigramSlot(w[3:])]|t[trigramSlot(w[5:])]|t[trigramSlot(w[7:])] != 0 {
			break
		}
	}
	return at
}

func (x *shapeIndex) find(s string, found []span) []span {
	var resume [maxShapes]int
	for at, last := 0, len(s)-4; at <= last; {
		at = x.skip(s, at)
		for end := min(at+shapeBlock, last+1); at < end; at++ {
			bucket := x.starts[startSlot(s[at:at+4])]
			if bucket == 0 {
				continue
			}
			for _, i := range x.buckets[bucket] {
				if at < resume[i] {
					continue
				}
				h := x.shapes[i].match(s, at)
				resume[i] = h.resume
				if h.start < h.end {
					found = append(found, span{start: h.start, end: h.end, lead: h.lead, label: x.shapes[i].label, rank: i})
				}
			}
		}
	}
	return findInfixes(s, found)
}
