// Package lists has what the standard package slices lacks.
package lists

import (
	"cmp"
	"slices"
)

// Map returns what convert makes of each item, in order. For an empty list it returns nil.
func Map[From, To any](items []From, convert func(From) To) (converted []To) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

// AppendNew appends an item unless the list has it.
func AppendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// Set returns a map that is true for each of the items.
func Set[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

// Distinct returns each of the items once, sorted, in a new list.
func Distinct[T cmp.Ordered](items []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}

// WithoutRepeats returns the first of each item, in their order, in a new list.
func WithoutRepeats[T comparable](items []T) (firsts []T) {
	seen := make(map[T]bool, len(items))
	for _, item := range items {
		if !seen[item] {
			seen[item], firsts = true, append(firsts, item)
		}
	}
	return firsts
}
