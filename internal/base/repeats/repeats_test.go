package repeats

import "testing"

func TestCounter(t *testing.T) {
	for steps, want := range map[string]int{
		"a": 1, "abcdefg": 1, "aaaa": 4, "ababab": 3, "ababa": 2, "abcdabcdabcd": 3, "aaaab": 1, "abcdeabcde": 1, "xyaaa": 3,
	} {
		var c Counter
		got := 0
		for _, step := range steps {
			got = c.Add(uint32(step))
		}
		if got != want {
			t.Errorf("%s: %d times, want %d", steps, got, want)
		}
	}
}

func TestHermessNotesAreNoChange(t *testing.T) {
	plain := WithResult(1, `{"output": "a"}`)
	for _, note := range []string{"\n\n[Tool loop warning: same; count=3]", "\n\n[hermes note: this is the 4th call]"} {
		if WithResult(1, `{"output": "a"}`+note) != plain {
			t.Errorf("%q counts", note)
		}
	}
	if WithResult(1, `{"output": "b"}`) == plain {
		t.Error("another output does not count")
	}
}
