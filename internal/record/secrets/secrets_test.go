package secrets

import (
	"strings"
	"testing"

	"herma/internal/record/store"
)

func TestCopyKeepsAllElse(t *testing.T) {
	var out strings.Builder
	in := "a\r\n\xff k3y-value\n-----BEGIN PRIVATE KEY-----\n" + strings.Repeat("MIIE", 16) + "\n-----END PRIVATE KEY-----\nend"
	if err := (Known{{Name: "K", Value: "k3y-value"}}).Copy(&out, strings.NewReader(in), store.New(t.TempDir())); err != nil || out.String() != "a\r\n\xff <redacted:K>\n[REDACTED:private-key]\nend" {
		t.Errorf("%q, %v", out.String(), err)
	}
}
