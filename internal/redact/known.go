package redact

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
)

// A knownIndex finds fingerprinted values in a text. Each position is tested
// against a bitmap of anchors. Where that hits, each length that goes with the
// anchor costs a look at the tail, and at most one SHA-256 however many values
// have that length.
type knownIndex struct {
	hasher
	filter  *[1 << filterBits]uint8
	lengths map[uint32][]knownLength // by anchor, shortest first
	values  map[[sha256.Size]byte]knownValue
}

// The filter has a bit for each anchor, and so a byte for eight of them.
const filterBits = anchorBits - 3

func filterBit(anchor uint32) (slot uint32, bit uint8) { return anchor / 8, 1 << (anchor % 8) }

type knownLength struct {
	length int
	tails  [256 / 64]uint64
}

type knownValue struct {
	label string
	rank  int
}

func newKnownIndex(salt []byte, prints []Fingerprint) (*knownIndex, error) {
	x := &knownIndex{hasher: newHasher(salt)}
	if len(prints) == 0 {
		return x, nil
	}
	x.filter = new([1 << filterBits]uint8)
	x.lengths = map[uint32][]knownLength{}
	x.values = map[[sha256.Size]byte]knownValue{}

	var distinct []Fingerprint
	for _, p := range prints {
		sum, err := hex.DecodeString(p.Sum)
		if err != nil || len(sum) != sha256.Size || p.Length < edgeBytes || p.Anchor >= 1<<anchorBits {
			return nil, fmt.Errorf("the fingerprint of %s is damaged", cleanLabel(p.Label))
		}
		if _, seen := x.values[[sha256.Size]byte(sum)]; !seen {
			x.values[[sha256.Size]byte(sum)] = knownValue{}
			distinct = append(distinct, p)
		}
	}
	// Of overlapping values the longest gives the label, and of equally long
	// ones the first by name: neither the order of prints nor the salt decides.
	slices.SortFunc(distinct, func(a, b Fingerprint) int {
		return cmp.Or(cmp.Compare(a.Length, b.Length), cmp.Compare(b.Label, a.Label))
	})
	for i, p := range distinct {
		sum, _ := hex.DecodeString(p.Sum) // checked above
		x.values[[sha256.Size]byte(sum)] = knownValue{cleanLabel(p.Label), -1 - i}
		slot, bit := filterBit(p.Anchor)
		x.filter[slot] |= bit
		list := x.lengths[p.Anchor]
		if len(list) == 0 || list[len(list)-1].length != p.Length {
			list = append(list, knownLength{length: p.Length})
		}
		list[len(list)-1].tails[p.Tail/64] |= 1 << (p.Tail % 64)
		x.lengths[p.Anchor] = list
	}
	return x, nil
}

const knownBlock = 8

// skip returns the start of the first block from at on in which a value may
// start. Inlined, its loop would share registers with the caller's.
//
//go:noinline
func (x *knownIndex) skip(s string, at int) int {
	h, filter := x.hasher, x.filter
	test := func(w string) uint8 {
		first := edge(w) | uint64(w[6])<<48 | uint64(w[7])<<56 // one load
		return filter[h.anchor(first)>>(anchorBits-filterBits)]
	}
	for ; at+knownBlock+7 <= len(s); at += knownBlock {
		w := s[at : at+knownBlock+7]
		if test(w)|test(w[1:])|test(w[2:])|test(w[3:])|test(w[4:])|test(w[5:])|test(w[6:])|test(w[7:]) != 0 {
			break
		}
	}
	return at
}

func (x *knownIndex) find(s string, found []span) []span {
	if len(x.values) == 0 {
		return found
	}
	for at, last := 0, len(s)-edgeBytes; at <= last; {
		at = x.skip(s, at)
		for end := min(at+knownBlock, last+1); at < end; at++ {
			anchor := x.anchor(edge(s[at : at+edgeBytes]))
			if slot, bit := filterBit(anchor); x.filter[slot]&bit != 0 {
				found = x.findAt(s, at, x.lengths[anchor], found)
			}
		}
	}
	return found
}

func (x *knownIndex) findAt(s string, at int, lengths []knownLength, found []span) []span {
	for i := 0; i < len(lengths) && lengths[i].length <= len(s)-at; i++ {
		text := s[at : at+lengths[i].length]
		if tail := x.tail(text); lengths[i].tails[tail/64]>>(tail%64)&1 == 0 {
			continue
		}
		if v, ok := x.values[x.sum(text)]; ok {
			found = append(found, span{start: at, end: at + len(text), lead: at, label: v.label, rank: v.rank})
		}
	}
	return found
}
