package conf

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	"go.yaml.in/yaml/v3"
)

// SetKey gives section.name a value in the text of a config.yaml, and changes no other setting and
// no comment. The splice takes the change back.
func SetKey(text, section, name, value string) (string, Splice, error) {
	config, err := ParseConfig(text)
	now := config.Member(section).Member(name)
	if err != nil || now.IsSet() && now.String() == value {
		return text, Splice{}, err
	}
	spelling := oneLine(&yaml.Node{Kind: yaml.ScalarNode, Value: value, Tag: "!!str"})
	if IsTrue(value) || IsFalse(value) || strings.Trim(value, "0123456789.") == "" || value == "null" {
		spelling = `"` + value + `"`
	}
	var edited string
	switch empty := cmp.Or(now.node, config.Member(section).node); {
	case now.IsSet():
		edited, _ = ReplaceScalars(text, func(s Scalar) string {
			if s.Key == section+"."+name {
				return spelling
			}
			return ""
		})
	case empty != nil && empty.Tag == "!!null":
		if now.node == nil {
			spelling = "{" + name + ": " + spelling + "}"
		}
		if at := offsetOf(text, empty); empty.Value == "" {
			edited = text[:at] + " " + spelling + text[at:]
		} else if strings.HasPrefix(text[at:], empty.Value) {
			edited = text[:at] + spelling + text[at+len(empty.Value):]
		}
	default:
		merged, _ := MergeConfig(text, section+":\n  "+name+": "+spelling+"\n")
		edited = merged.Text
	}
	result, _ := ParseConfig(edited)
	if result.Member(section).Member(name).String() != value || !sameExcept(text, edited, section, name) {
		return text, Splice{}, fmt.Errorf("its layout or encoding keeps herma from editing it safely: "+
			"set %s.%s to %s by hand, and run this again", section, name, value)
	}
	// The splice is made of whole lines, so that it can be found again.
	before, after := strings.SplitAfter(text, "\n"), strings.SplitAfter(edited, "\n")
	for len(before) > 0 && before[0] == after[0] {
		before, after = before[1:], after[1:]
	}
	for len(before) > 0 && len(after) > 0 && before[len(before)-1] == after[len(after)-1] {
		before = before[:len(before)-1]
		after = after[:len(after)-1]
	}
	return edited, Splice{Removed: strings.Join(before, ""), Inserted: strings.Join(after, "")}, nil
}

// UndoKey takes a splice of SetKey back, and reports false if the file has changed too much for that.
func UndoKey(text, section, name string, made Splice) (string, bool) {
	undone := strings.Replace(text, made.Inserted, made.Removed, 1)
	return undone, made.Inserted != "" && strings.Count(text, made.Inserted) == 1 && sameExcept(text, undone, section, name)
}

// sameExcept reports whether two configs hold the same values but for one.
func sameExcept(a, b, section, name string) bool {
	var values [2]map[string]string
	for i, text := range []string{a, b} {
		root, err := parseConfig(text)
		if err != nil {
			return false
		}
		values[i] = leaves("", root)
		delete(values[i], separator+section+separator+name)
	}
	return maps.Equal(values[0], values[1])
}
