package edits

import (
	"testing"

	"herma/internal/base/jsonobj"
)

func TestTheSizeTellsWhetherALastLineEnds(t *testing.T) {
	t.Parallel()
	for size, want := range map[string]string{"3": "a\nb", "4": "a\nb\n", "5": ""} {
		result := jsonobj.Parse([]byte(`{"content":"1|a\n2|b","total_lines":2,"file_size":` + size + `}`))
		if got, _ := new(Reads).Add(nil, result); got != want {
			t.Errorf("with %s bytes it is %q, want %q", size, got, want)
		}
	}
}
