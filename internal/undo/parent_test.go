package undo

import (
	"testing"

	"herma/internal/record/store"
	"herma/internal/record/summary"
	"herma/internal/undo/filehistory"
)

func TestAPulledSessionsParentIsFromItsOwnHost(t *testing.T) {
	t.Parallel()
	pulled := func(host, nativeID, parent string) *store.Session {
		return &store.Session{ID: host + nativeID, Remote: &store.Remote{Host: host}, Summary: summary.Summary{NativeID: nativeID, Parent: parent}}
	}
	library := &filehistory.Library{Sessions: []*store.Session{pulled("a", "p", ""), pulled("b", "p", ""), pulled("c", "p", "")}}
	if parent := library.ParentOf(pulled("b", "child", "p")); parent.ID != "bp" {
		t.Errorf("the parent is %s", parent.ID)
	}
}
