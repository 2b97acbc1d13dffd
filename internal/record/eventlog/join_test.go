package eventlog

import (
	"slices"
	"testing"
)

func TestJoinerPairsRepeatedIDs(t *testing.T) {
	var j Joiner[string]
	j.Call("x", "abandoned")
	j.Call("y", "unanswered")
	j.Answer(&User{})
	j.Call("x", "first")
	j.Call("x", "second")
	for _, want := range []string{"first", "second", ""} {
		if got, found := j.Answer(&Result{ToolUseID: "x"}); got != want || found != (want != "") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := j.Unanswered(); !slices.Equal(got, []string{"unanswered"}) {
		t.Errorf("these wait: %q", got)
	}
}
