package index

import (
	"maps"
	"math"
	"slices"
	"time"

	"herma/internal/base/lists"
	"herma/internal/hermes/sqlite"
	"herma/internal/record/store"
)

// UpdateOutline notes when each session of a large store was last active.
func (x *Index) UpdateOutline() error {
	var mark store.Mark
	_ = x.read(func(c *sqlite.Conn) { mark = markOf(c) }) // without it, all sessions count as changed
	changed, now, isComplete := x.store.ChangesSince(mark)
	if now == mark {
		return nil
	}
	ids := changed
	if !isComplete {
		var err error
		if ids, err = x.store.IDs(); err != nil || len(ids) < store.Large {
			return err
		}
	}
	sessions, _ := x.store.List()
	byID := make(map[string]*store.Session, len(sessions))
	for _, session := range sessions {
		byID[session.ID] = session
	}
	return x.write(func(c *sqlite.Conn) {
		if isComplete && markOf(c) != mark { // it has been replaced meanwhile
			return
		}
		if !isComplete {
			c.Run("DELETE FROM outline")
		}
		for _, id := range ids {
			const put = "INSERT OR REPLACE INTO outline VALUES (?, ?, ?, ?)"
			switch session := byID[id]; {
			case session == nil && !x.store.Has(id):
				c.Run("DELETE FROM outline WHERE id = ?", id)
			case session == nil:
				c.Run(put, id, "", int64(0), int64(1))
			case len(session.Lost) > 0 || x.store.MissingMeta(session) != nil:
				c.Run(put, id, store.Original(session.Summary.NativeID), session.Summary.LastAt.UnixMilli(), int64(1))
			default:
				c.Run(put, id, store.Original(session.Summary.NativeID), session.Summary.LastAt.UnixMilli(), int64(0))
			}
		}
		c.Run("UPDATE state SET mark = ?", int64(now))
	})
}

func markOf(c *sqlite.Conn) (mark store.Mark) {
	c.Each("SELECT mark FROM state", func(row *sqlite.Row) { mark = store.Mark(row.ColumnInt64(0)) })
	return mark
}

// A Window is the sessions that were last active at or after Since, or the Latest of them if that is not 0.
type Window struct {
	Since  time.Time
	Latest int
}

// List is the store's List for a caller that wants only a window of it. In a large store it reads those sessions, their
// ancestors and their copies, and counts the others.
func (x *Index) List(w Window) (sessions []*store.Session, others int, problems []error) {
	isListed := false
	if x.store.IsFollowed() { // its list is in memory
		w = Window{}
	}
	if w != (Window{}) {
		err := x.read(func(c *sqlite.Conn) { sessions, others, problems, isListed = x.listWindow(c, w) })
		if err == nil && isListed {
			return sessions, others, problems
		}
	}
	sessions, problems = x.store.List()
	if w != (Window{}) && len(sessions) >= store.Large {
		_ = x.UpdateOutline() // it only saves time
	}
	return sessions, 0, problems
}

func (x *Index) listWindow(c *sqlite.Conn, w Window) (sessions []*store.Session, others int, problems []error, ok bool) {
	changed, _, isComplete := x.store.ChangesSince(markOf(c))
	count := int(c.Float("SELECT count(*) FROM outline"))
	if !isComplete || count < store.Large {
		return nil, 0, nil, false
	}
	since, limit := int64(math.MinInt64), int64(-1)
	if !w.Since.IsZero() {
		since = w.Since.UnixMilli()
	}
	if w.Latest > 0 { // those that have changed may have left the window
		limit = int64(w.Latest + len(changed))
	}
	wanted := lists.Set(slices.Concat(changed, c.Run("SELECT id FROM outline WHERE odd"),
		c.Run("SELECT id FROM outline WHERE last_at >= ? ORDER BY last_at DESC, id DESC LIMIT ?", since, limit)))
	outlined := map[string]bool{} // of the wanted
	asked := map[string]bool{"": true}
	for before := -1; before < len(wanted); {
		before = len(wanted)
		sessions, problems = x.store.ListOf(slices.Collect(maps.Keys(wanted)))
		for _, session := range sessions {
			for _, native := range []string{store.Original(session.Summary.NativeID), store.Original(session.Summary.Parent)} {
				if asked[native] {
					continue
				}
				asked[native] = true
				for _, id := range c.Run("SELECT id FROM outline WHERE native = ?", native) {
					wanted[id], outlined[id] = true, true
				}
			}
		}
	}
	for id := range wanted {
		if outlined[id] || c.Any("SELECT 1 FROM outline WHERE id = ?", id) {
			count--
		}
	}
	return sessions, count, problems, true
}
