package ingest

import (
	"strconv"
	"strings"
	"sync"

	"herma/internal/record/eventlog"
	"herma/internal/record/store"
)

// names hands out folder names. It ignores case, as some file systems do.
type names struct {
	mu    sync.Mutex
	taken map[string]bool
}

func (n *names) reset(ids []string) {
	n.taken = make(map[string]bool, len(ids))
	for _, id := range ids {
		n.taken[strings.ToLower(id)] = true
	}
}

// claim returns the session's own id if that is free, and otherwise adds "-2", "-3" and so on.
// An id that cannot name a folder is hashed as agit does it.
func (n *names) claim(id string) string {
	if !store.ValidID(id) || len(id) > 190 {
		id = "hermes-" + string(eventlog.Sum([]byte(id))[:16])
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	name := id
	for i := 2; n.taken[strings.ToLower(name)]; i++ {
		name = id + "-" + strconv.Itoa(i)
	}
	n.taken[strings.ToLower(name)] = true
	return name
}
