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
	anchors *[1 << anchorBits / 64]uint64
	lengths map[uint32][]knownLength // by anchor, shortest first
	values  map[[sha256.Size]byte]knownValue
}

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
	x.anchors = new([1 << anchorBits / 64]uint64)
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
		x.anchors[p.Anchor/64] |= 1 << (p.Anchor % 64)
		list := x.lengths[p.Anchor]
		if len(list) == 0 || list[len(list)-1].length != p.Length {
			list = append(list, knownLength{length: p.Length})
		}
		list[len(list)-1].tails[p.Tail/64] |= 1 << (p.Tail % 64)
		x.lengths[p.Anchor] = list
	}
	return x, nil
}

// next returns the first position from at on that has a known anchor, or -1.
//
//go:noinline
func (x *knownIndex) next(s string, at int) int {
	h, anchors := x.hasher, x.anchors
	test := func(w string) uint64 {
		a := h.anchor(edge(w) | uint64(w[6])<<48 | uint64(w[7])<<56) // one load
		return anchors[a/64] >> (a % 64)
	}
	for ; at+12 <= len(s); at += 4 {
		if w := s[at : at+12]; (test(w)|test(w[1:])|test(w[2:])|test(w[3:]))&1 != 0 {
			break
		}
	}
	for ; at+edgeBytes <= len(s); at++ {
		if a := h.anchor(edge(s[at:])); anchors[a/64]>>(a%64)&1 != 0 {
			return at
		}
	}
	return -1
}

func (x *knownIndex) find(s string, found []span) []span {
	if len(x.values) == 0 {
		return found
	}
	for at := x.next(s, 0); at >= 0; at = x.next(s, at+1) {
		lengths := x.lengths[x.anchor(edge(s[at:]))]
		for i := 0; i < len(lengths) && lengths[i].length <= len(s)-at; i++ {
			text := s[at : at+lengths[i].length]
			if tail := x.tail(text); lengths[i].tails[tail/64]>>(tail%64)&1 == 0 {
				continue
			}
			if v, ok := x.values[x.sum(text)]; ok {
				found = append(found, span{start: at, end: at + len(text), lead: at, label: v.label, rank: v.rank})
			}
		}
	}
	return found
}
