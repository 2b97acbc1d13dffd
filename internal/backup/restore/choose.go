package restore

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"herma/internal/backup/archive"
	"herma/internal/base/fsutil"
	"herma/internal/base/lists"
	"herma/internal/hermes"
	"herma/internal/hermes/homefiles"
)

// homes returns the home that the user chose, and whether it was chosen as a single profile.
// Unlike for reading, a profile need not exist.
func (t Target) homes() (root, chosen string, single bool, err error) {
	all, err := hermes.FindAll(hermes.Selection{Dir: t.Selection.Dir}, t.Getenv)
	if err != nil {
		return "", "", false, err
	}
	name := strings.ToLower(strings.TrimSpace(t.Selection.Profile))
	if name == "" {
		return all[0].Dir, all[0].Dir, all[0].Profile != "default", nil
	}
	top, err := hermes.Find(hermes.Selection{Dir: t.Selection.Dir, Profile: "default"}, t.Getenv)
	if err != nil || name == "default" {
		return top.Dir, top.Dir, true, err
	}
	chosen, err = profileDir(top.Dir, name)
	return top.Dir, chosen, true, err
}

func profileDir(root, name string) (string, error) {
	if strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_-") != "" {
		return "", fmt.Errorf("%q is not a name for a profile", name)
	}
	return filepath.Join(root, "profiles", name), nil
}

// chooseHome settles the folder that the items go into. It returns the part of the archive that is meant, which is
// empty or one profile's folder, and whether the user chose a single profile.
func (s *restorer) chooseHome() (prefix string, single bool, err error) {
	root, home, single, err := s.homes()
	if err != nil {
		return "", false, err
	}
	s.home, s.oldHome = home, s.manifest.Home
	from, wanted := cmp.Or(s.manifest.Profile, "default"), hermes.At(home).Profile
	has := func(folder string) bool {
		return slices.ContainsFunc(s.items, func(it *item) bool { return strings.HasPrefix(it.Path, folder) })
	}
	switch {
	case from != "default" && !single:
		s.home, err = profileDir(root, from)
	case from != "default", !single, wanted == "default":
	case has("profiles/" + wanted + "/"):
		prefix = "profiles/" + wanted + "/"
		if s.oldHome != "" {
			s.oldHome += "/profiles/" + wanted
		}
	case has("profiles/"):
		err = fmt.Errorf("it has profiles, but none named %s", wanted)
	}
	return prefix, single, err
}

// choose settles the home, and narrows the items to those that go into it.
func (s *restorer) choose() error {
	prefix, single, err := s.chooseHome()
	if err != nil {
		return err
	}
	s.report = Report{Home: s.home, Created: s.manifest.Created, DryRun: s.DryRun}
	matched, external := make([]bool, len(s.Only)), 0
	store, home := fsutil.RealPath(s.Store), fsutil.RealPath(s.home)
	var chosen []*item
	for _, it := range s.items {
		name, inside := strings.CutPrefix(it.Path, prefix)
		top, _, _ := strings.Cut(name, "/")
		if it.isDatabase() {
			s.check(it)
		}
		it.Path = name
		switch {
		case !inside, homefiles.Classify(name) == homefiles.Runtime, single && (top == "profiles" || name == "active_profile"):
		case top == "_external" && s.manifest.Home == "":
			external++
		case !s.wanted(it, matched), holdsBrakes(store, filepath.Join(home, name)):
		case it.damage != nil:
			s.report.Problems = append(s.report.Problems, fmt.Sprintf(
				"%s was not restored: the backup's copy is damaged: %v. Try an earlier backup with --only", name, it.damage))
		default:
			chosen = append(chosen, it)
		}
	}
	s.noteMissing(prefix, single, matched)
	if i := slices.Index(s.Only, ownSection); i >= 0 && s.wantsOwn() {
		matched[i] = true
	}
	if i := slices.Index(matched, false); i >= 0 {
		names := lists.Map(sections, func(s Section) string { return s.Name })
		return fmt.Errorf("it holds nothing at %s (--only takes a path such as skills/name, or a section: %s)", s.Only[i],
			strings.Join(names, ", "))
	}
	if external > 0 {
		s.report.Notes = append(s.report.Notes, "the zip's _external folder belongs outside the home, and was left out: "+
			"unzip it by hand if you need it")
	}
	slices.SortStableFunc(chosen, func(a, b *item) int { return strings.Compare(a.Path, b.Path) })
	s.items = chosen
	s.matchDatabaseNames()
	s.matchPlatformFolders()
	return nil
}

// holdsBrakes reports whether a path is herma's ledger, its pauses and lifts, its approvals, or its present limits or
// list of removed sessions. A backup has them if herma's folder lies inside the home, and no restore may roll them back.
func holdsBrakes(store, target string) bool {
	rest, _ := fsutil.Within(store, target)
	top, _, _ := strings.Cut(rest, "/")
	return top == "ledger" || top == "brakes" || rest == "approvals.json" || rest == "exceptions.json" ||
		(rest == "config.yaml" || rest == "removed.json") && fsutil.Exists(target)
}

// noteMissing names what a partial backup lacks of the part that is being restored.
func (s *restorer) noteMissing(prefix string, single bool, matched []bool) {
	var lacks []string
	for _, lack := range s.manifest.Missing {
		name, inside := strings.CutPrefix(lack.Path, prefix)
		it := &item{Entry: archive.Entry{Path: name}}
		it.format, it.section = classify(name)
		isOtherProfile := !inside || single && strings.HasPrefix(name, "profiles/")
		if !isOtherProfile && s.wanted(it, matched) {
			lacks = append(lacks, fmt.Sprintf("the backup is partial, and lacks %s: it %s", name, lack.Reason))
		}
	}
	const most = 20
	if len(lacks) > most {
		lacks = append(lacks[:most], fmt.Sprintf("it lacks %d more: 'herma backup verify --json' names them", len(lacks)-most))
	}
	s.report.Problems = append(s.report.Problems, lacks...)
}

// selects reports whether one value of --only, which is a section, a pattern or a path, covers an item.
func (s *restorer) selects(only string, it *item) bool {
	if rel, err := filepath.Rel(s.home, only); err == nil && filepath.IsAbs(only) {
		only = rel
	}
	only = path.Clean(filepath.ToSlash(only))
	fitsPattern, _ := path.Match(only, it.Path)
	isBelow := only == "." || strings.HasPrefix(it.Path+"/", only+"/")
	isOtherName := it.format == sessions && homefiles.IsSessionDatabase(only) && path.Dir(only) == path.Dir(it.Path)
	return fitsPattern || isBelow || isOtherName || only == it.section
}

// wanted reports whether --only lets an item in, and marks the values that do.
func (s *restorer) wanted(it *item, matched []bool) bool {
	wanted := len(s.Only) == 0
	for i, only := range s.Only {
		if s.selects(only, it) {
			wanted, matched[i] = true, true
		}
	}
	return wanted
}

// matchDatabaseNames sends sessions to the file that the target uses: state.db or sessions.db.
func (s *restorer) matchDatabaseNames() {
	for _, it := range s.items {
		if it.format != sessions {
			continue
		}
		local := hermes.At(filepath.Join(s.home, path.Dir(it.Path))).Database()
		name := path.Join(path.Dir(it.Path), filepath.Base(local))
		if isSQLite(local) && !slices.ContainsFunc(s.items, func(other *item) bool { return other.Path == name }) {
			it.Path = name
		}
	}
}

// matchPlatformFolders sends pairings and device logins to the folder that the target uses. Hermes
// has an old and a new place for each, and the old one hides the new as soon as it has content.
func (s *restorer) matchPlatformFolders() {
	known := map[string]bool{}
	filled := func(folder string) bool {
		if _, ok := known[folder]; !ok {
			entries, _ := os.ReadDir(filepath.Join(s.home, folder))
			known[folder] = len(entries) > 0
		}
		return known[folder]
	}
	for _, it := range s.items {
		prefix, rest := homefiles.SplitProfile(it.Path)
		for _, old := range []string{"pairing/", "whatsapp/session/", "matrix/store/"} {
			inner, ok := strings.CutPrefix(strings.TrimPrefix(rest, "platforms/"), old)
			if !ok {
				continue
			}
			places := []string{prefix + old, prefix + "platforms/" + old}
			i := slices.IndexFunc(places, filled)
			if i >= 0 && !strings.HasPrefix(it.Path, places[i]) && !s.archiveHas(places[i]) {
				it.Path = places[i] + inner
			}
		}
	}
}

// archiveHas reports whether the archive holds anything in a folder, whose name ends in a slash.
func (s *restorer) archiveHas(folder string) bool {
	return slices.ContainsFunc(s.manifest.Entries, func(e archive.Entry) bool { return strings.HasPrefix(e.Path, folder) })
}
