package store

import (
	"testing"

	"herma/internal/record/summary"
)

func TestAPulledSessionsParentIsFromItsOwnHost(t *testing.T) {
	t.Parallel()
	pulled := func(host, nativeID, parent string) *Session {
		return &Session{
			ID:      host + nativeID,
			Remote:  &Remote{Host: host},
			Summary: summary.Summary{NativeID: nativeID, Parent: parent},
		}
	}
	family := FamilyOf([]*Session{pulled("a", "p", ""), pulled("b", "p", ""), pulled("c", "p", "")})
	if parent := family.Parent(pulled("b", "child", "p")); parent.ID != "bp" {
		t.Errorf("the parent is %s", parent.ID)
	}
}
