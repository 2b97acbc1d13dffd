package update

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"herma/internal/hermes/dbcopy"
	"herma/internal/hermes/homefiles"
)

// Areas are the parts of a home that are compared, in the order of a report.
func Areas() []string {
	return []string{"sessions", "memories", "skills", "plugins", "cron", "keys", "config", "files", "guard"}
}

// A Kind is what became of something.
type Kind string

// The kinds.
const (
	Lost    Kind = "lost"
	Changed Kind = "changed"
	Damaged Kind = "damaged"
)

// A Difference is something that a home had, and no longer has as it was.
type Difference struct {
	Area string `json:"area"`
	Kind Kind   `json:"kind"`
	// File is a path in the root, or for the guard a profile.
	File string `json:"file"`
	// Items name what in the file is meant. Without any it is the whole file.
	Items []string `json:"items"`
	// Harm is false for what an update or a running Hermes may well do.
	Harm bool `json:"harm"`
	// NotInBackup says that a rollback cannot bring it back.
	NotInBackup bool `json:"notInBackup,omitzero"`
}

func (d Difference) lostData() bool {
	return d.Harm && !d.NotInBackup && d.Area != "guard" && d.Area != "hermes"
}

func (inv *inventory) counts() map[string]int {
	counts := map[string]int{}
	for name, f := range inv.Files {
		switch {
		case f.Unsaved,
			f.Area == "skills" && path.Base(name) != "SKILL.md",
			f.Area == "plugins" && path.Base(name) != "plugin.yaml":
		case f.Area == "skills" || f.Area == "plugins" || f.Area == "files":
			counts[f.Area]++
		default:
			counts[f.Area] += len(f.Items) + len(f.Sessions)
		}
	}
	for _, fault := range inv.Guard {
		if fault == "" {
			counts["guard"]++
		}
	}
	return counts
}

// ranUntil reports whether Hermes may have written to the home between the two inventories.
func (inv *inventory) ranUntil(after *inventory) bool { return inv.Running || after.Running }

// lostTables names, for each session database, the further tables that have lost rows.
func (inv *inventory) lostTables(after *inventory) map[string][]string {
	tables := map[string][]string{}
	for name, was := range inv.Files {
		if is := after.Files[name]; was.Area == "sessions" && is != nil && !is.Damaged {
			for _, loss := range dbcopy.TableLosses(was.Tables, is.Tables, was.meanwhile(is, inv.ranUntil(after))) {
				tables[name] = append(tables[name], loss.Table)
			}
		}
	}
	return tables
}

// touched lists the files that are no longer as they were, whether or not that is worth a report.
func (inv *inventory) touched(after *inventory) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(inv.Files)) {
		if was, is := inv.Files[name], after.Files[name]; is == nil || is.Sum != was.Sum ||
			len(was.compare(name, is, inv.ranUntil(after))) > 0 {
			names = append(names, name)
		}
	}
	return names
}

func (inv *inventory) compare(after *inventory) (all []Difference) {
	for _, name := range slices.Sorted(maps.Keys(inv.Files)) {
		if was := inv.Files[name]; !was.Own {
			all = append(all, was.compare(name, after.Files[name], inv.ranUntil(after))...)
			if is := after.Files[name]; was.gainedRights(is) != 0 {
				change := fmt.Sprintf("mode %04o became %04o", was.Mode, is.Mode)
				all = append(all, Difference{Area: was.Area, Kind: Changed, File: name, Items: []string{change}, Harm: true})
			}
		}
	}
	for _, profile := range slices.Sorted(maps.Keys(inv.Guard)) {
		if fault := after.Guard[profile]; inv.Guard[profile] == "" && fault != "" {
			all = append(all, Difference{Area: "guard", Kind: Lost, File: profile, Items: []string{fault}, Harm: true})
		}
	}
	slices.SortStableFunc(all, func(a, b Difference) int { return slices.Index(Areas(), a.Area) - slices.Index(Areas(), b.Area) })
	return all
}

// wasPruned reports whether Hermes itself has deleted a session for its age since.
func (f *file) wasPruned(id string, is *file) bool {
	_, isThere := is.Sessions[id]
	idleSince := f.Sessions[id].IdleSince
	return !isThere && is.PrunedUntil > f.PrunedUntil && idleSince > 0 && idleSince < is.PrunedUntil
}

func (f *file) meanwhile(is *file, hermesRan bool) dbcopy.Meanwhile {
	m := dbcopy.Meanwhile{Ran: hermesRan, Pruned: map[string]bool{}}
	for id := range f.Sessions {
		if f.wasPruned(id, is) {
			m.Pruned[id] = true
		}
	}
	return m
}

// compare says what became of a file. is describes it now, and is nil if it is gone.
func (f *file) compare(name string, is *file, hermesRan bool) (all []Difference) {
	add := func(kind Kind, items ...string) {
		// Migrations change settings, and a running Hermes changes its other files.
		harmless := kind == Changed && (f.Area == "config" || f.Area == "files" && !isScript(name))
		all = append(all, Difference{
			Area: f.Area, Kind: kind, File: name, Items: items, Harm: !harmless,
			NotInBackup: kind == Lost && f.Unsaved && (is != nil || f.Sum == ""),
		})
	}
	gone := is == nil
	switch {
	case gone && f.Unsaved: // a link, which the backup has, or a folder of copies
		add(Lost)
		return all
	case gone:
		is = &file{}
	case is.Damaged && !f.Damaged:
		add(Damaged)
		return all
	}
	items := f.differingItems(is)
	if !gone && !is.Empty {
		for _, loss := range dbcopy.TableLosses(f.Tables, is.Tables, f.meanwhile(is, hermesRan)) {
			items[Lost] = append(items[Lost], fmt.Sprintf("%d of the %d rows of the table %s", loss.Lost, loss.Of, loss.Table))
		}
	}
	for _, kind := range []Kind{Lost, Changed} {
		slices.Sort(items[kind])
		if len(items[kind]) > 0 {
			add(kind, items[kind]...)
		}
	}
	switch listed := len(f.Items)+len(f.Sessions) > 0 || is.Items != nil; {
	case f.Unsaved && is.Sum != f.Sum:
		add(Changed)
	case listed, f.Empty, len(items[Lost]) > 0:
	case gone, is.Empty:
		add(Lost)
	case is.Rows < f.Rows && !isLogin(name):
		add(Lost, strconv.Itoa(f.Rows-is.Rows)+" of its rows")
	case is.Size > 0 && is.Size*2 < f.Size:
		add(Lost, fmt.Sprintf("%d of its %d bytes", f.Size-is.Size, f.Size))
	case is.Sum != f.Sum:
		add(Changed)
	}
	return all
}

// isScript reports whether a file is code of the user's that Hermes runs.
func isScript(name string) bool {
	_, name = homefiles.SplitProfile(name)
	return strings.HasPrefix(name, "scripts/") || strings.HasPrefix(name, "hooks/")
}

// differingItems names the settings, memories, jobs, sessions and search indexes that a file has lost or changed.
func (f *file) differingItems(is *file) map[Kind][]string {
	items := map[Kind][]string{}
	for key, was := range f.Items {
		if now, ok := is.Items[key]; !ok {
			items[Lost] = append(items[Lost], cmp.Or(was.Name, key))
		} else if now.Sum != was.Sum && key != configVersion {
			items[Changed] = append(items[Changed], cmp.Or(was.Name, key))
		}
	}
	for id, was := range f.Sessions {
		switch now, ok := is.Sessions[id]; {
		case f.wasPruned(id, is):
		case !ok:
			items[Lost] = append(items[Lost], id)
		case now.Messages < was.Messages:
			items[Changed] = append(items[Changed], fmt.Sprintf("%s lost %d of its messages", id, was.Messages-now.Messages))
		case now.Print != was.Print:
			items[Changed] = append(items[Changed], id)
		case len(now.Lacks(was)) > 0:
			items[Lost] = append(items[Lost], id+" ("+strings.Join(now.Lacks(was), ", ")+")")
		}
	}
	for _, table := range is.Unindexed {
		if len(f.Sessions) > 0 && !slices.Contains(f.Unindexed, table) {
			items[Lost] = append(items[Lost], "the search index "+table)
		}
	}
	return items
}
