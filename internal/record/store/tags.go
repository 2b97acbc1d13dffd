package store

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"herma/internal/base/lists"
	"herma/internal/base/statefile"
)

const tagsFile, longestTag = "tags.json", 100

type tagList struct {
	Version int `json:"version"`
	// Tags are by the id of their session.
	Tags map[string][]string `json:"tags"`
}

// Tags returns the tags of each session that has any.
func (s *Store) Tags() (map[string][]string, error) {
	list := tagList{Tags: map[string][]string{}}
	err := statefile.LoadIfThere(s.path(tagsFile), &list, &list.Version, formatVersion)
	if list.Tags == nil {
		list.Tags = map[string][]string{}
	}
	if err != nil {
		err = fmt.Errorf("%w; put back a good copy of that file, or delete it to go on with no tags", err)
	}
	return list.Tags, err
}

// CheckTag refuses a name that a list could not show as one word.
func CheckTag(name string) error {
	isUnfit := func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) || r == ',' }
	if name == "" || len(name) > longestTag || strings.ContainsFunc(name, isUnfit) {
		return fmt.Errorf("%q cannot be a tag: give one word of up to %d bytes, without a comma", name, longestTag)
	}
	return nil
}

// SetTags adds tags to a session and takes others off, in any case, and returns those that it has now.
func (w *Writer) SetTags(id string, add, remove []string) ([]string, error) {
	all, err := w.Tags()
	if err != nil {
		return nil, err
	}
	if len(add)+len(remove) == 0 {
		return all[id], nil
	}
	tags := slices.DeleteFunc(all[id], func(tag string) bool { return HasTag(slices.Concat(add, remove), tag) })
	all[id] = lists.Distinct(append(tags, add...))
	slices.Sort(all[id])
	if len(all[id]) == 0 {
		delete(all, id)
	}
	return all[id], w.changing(func() error { return statefile.Save(w.path(tagsFile), tagList{formatVersion, all}) }, id)
}

// HasTag reports whether a name is among the tags, in any case.
func HasTag(tags []string, name string) bool {
	return slices.ContainsFunc(tags, func(tag string) bool { return strings.EqualFold(tag, name) })
}

func (w *Writer) untag(ids []string) error {
	all, err := w.Tags()
	before := len(all)
	for _, id := range ids {
		delete(all, id)
	}
	if err != nil || len(all) == before {
		return err
	}
	return statefile.Save(w.path(tagsFile), tagList{formatVersion, all})
}
