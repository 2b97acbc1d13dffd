package restore

import (
	"fmt"
	"strings"
	"testing"

	"herma/internal/hermes"
)

func TestABlankedKeysRemarkIsNotItsValue(t *testing.T) {
	for _, line := range []string{"A_API_KEY=%s # work account\n", "export A_API_KEY=\"%s\"\t#work\n", "A_API_KEY = '%s' #\r\n"} {
		data := newMachine(t, ".env", fmt.Sprintf(line, "realkey12345678")).backUp(false)
		for _, strategy := range []Strategy{Merge, Replace} {
			to := newMachine(t, ".env", fmt.Sprintf(line, "newerkey12345678"))
			to.restore(data, Options{Strategy: strategy})
			to.expect(".env", fmt.Sprintf(line, "newerkey12345678"))
			to = newMachine(t, ".env", "B=1\n")
			r := to.restore(data, Options{Strategy: strategy})
			if _, live := hermes.EnvValues(to.read(".env"))["A_API_KEY"]; live || len(r.Missing) != 1 || !strings.Contains(to.read(".env"), "A_API_KEY") {
				t.Errorf("%s: %q, missing %v", strategy, to.read(".env"), r.Missing)
			}
		}
	}
}
