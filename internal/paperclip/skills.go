package paperclip

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"herma/internal/base/fsutil"
	"herma/internal/base/lists"
	"herma/internal/hermes/conf"
)

// apiSkill teaches Paperclip's API, so every agent gets it.
const apiSkill = "paperclipai/paperclip/paperclip"

// Skill is an entry of Paperclip's list of an agent's skills.
type Skill struct {
	Key         string `json:"key"`
	RuntimeName string `json:"runtimeName"`
	Desired     bool   `json:"desired"`
	Managed     bool   `json:"managed"`
	State       string `json:"state"`
	Origin      string `json:"origin"`
	OriginLabel string `json:"originLabel"`
	Location    string `json:"locationLabel,omitempty"`
	ReadOnly    bool   `json:"readOnly"`
	Source      string `json:"sourcePath,omitempty"`
	Target      string `json:"targetPath,omitempty"`
	Detail      string `json:"detail,omitempty"`
}

// Skills is that list.
type Skills struct {
	AdapterType string   `json:"adapterType"`
	Supported   bool     `json:"supported"`
	Mode        string   `json:"mode"`
	Desired     []string `json:"desiredSkills"`
	Entries     []Skill  `json:"entries"`
	Warnings    []string `json:"warnings"`
}

// links are the links that herma made in one home. Nothing else there is ever changed.
type links struct {
	Version int               `json:"version"`
	Sources map[string]string `json:"sources"` // by name
	// Wanted has the keys that each agent of the home wants.
	Wanted map[string][]string `json:"wanted"`
}

// skillFolder is a home's skills folder, and what Paperclip offers for it.
type skillFolder struct {
	dir, linksPath, agent string
	offered               []Skill
	desired               []string
	made                  links
}

func offeredIn(items []any) (offered []Skill) {
	for _, item := range items {
		fields, _ := item.(map[string]any)
		if o := Object(fields); o.text("key") != "" {
			offered = append(offered, Skill{
				Key:         o.text("key"),
				RuntimeName: cmp.Or(o.text("runtimeName", "name"), path.Base(o.text("key"))),
				Source:      o.text("source"),
				Desired:     o["required"] == true || o.text("key") == apiSkill,
				Managed:     true,
				Origin:      "company_managed",
				OriginLabel: "Managed by Paperclip",
			})
		}
	}
	return offered
}

// skillNames are the ways in which a reference can name a skill, the most exact first.
var skillNames = []func(Skill) string{
	func(s Skill) string { return s.Key },
	func(s Skill) string { return s.RuntimeName },
	func(s Skill) string { return path.Base(s.Key) },
}

// desiredKeys resolves references, which are keys, names or objects with a key.
func desiredKeys(references []any, offered []Skill) (keys []string) {
	for _, skill := range offered {
		if skill.Desired {
			keys = append(keys, skill.Key)
		}
	}
	for _, reference := range references {
		key := strings.TrimSpace(Object{"r": reference}.text("r", "r.key"))
		for _, name := range skillNames {
			if i := slices.IndexFunc(offered, func(s Skill) bool { return strings.EqualFold(name(s), key) }); i >= 0 {
				key = offered[i].Key
				break
			}
		}
		if key != "" && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

func (a *Adapter) skills(r *Request, s *setup) *skillFolder {
	f := &skillFolder{
		agent:     r.Agent.text("id"),
		dir:       filepath.Join(s.home.Dir, "skills"),
		linksPath: a.path("skills", keyOf(s.home.Dir)+".json"),
		offered:   offeredIn(r.Config.list("paperclipRuntimeSkills")),
	}
	f.desired = desiredKeys(r.Config.list("paperclipSkillSync.desiredSkills"), f.offered)
	if load(f.linksPath, &f.made, &f.made.Version) != nil || f.made.Sources == nil || f.made.Wanted == nil {
		f.made = links{Version: formatVersion, Sources: map[string]string{}, Wanted: map[string][]string{}}
	}
	return f
}

// What can stand at a skill's place. The words are those of Skill.State.
const (
	installed = "installed"
	stale     = "stale"
	external  = "external"
)

// state says what stands at a skill's place: its link (installed), a link of Paperclip's to an
// earlier source (stale), something else (external), or nothing.
func (f *skillFolder) state(skill Skill) string {
	target := filepath.Join(f.dir, skill.RuntimeName)
	to, notLink := os.Readlink(target)
	_, dangling := os.Stat(target)
	switch {
	case errors.Is(notLink, fs.ErrNotExist):
		return ""
	case notLink != nil:
		return external
	case to == skill.Source:
		return installed
	case to == f.made.Sources[skill.RuntimeName],
		errors.Is(dangling, fs.ErrNotExist) && filepath.Base(to) == filepath.Base(skill.Source):
		return stale
	}
	return external
}

// problem says why a desired skill cannot be linked, or is empty.
func (f *skillFolder) problem(skill Skill) string {
	switch name := skill.RuntimeName; {
	case !filepath.IsLocal(name) || filepath.Base(name) != name || name == ".":
		return fmt.Sprintf("the skill %s has the name %q, which no folder can have", skill.Key, name)
	case !fsutil.IsDir(skill.Source) || !filepath.IsAbs(skill.Source):
		return fmt.Sprintf("Paperclip has no files for the skill %s", skill.Key)
	case f.state(skill) == external:
		return fmt.Sprintf("the skill %s is not linked, because %s is Hermes's own", skill.Key, filepath.Join(f.dir, name))
	}
	return ""
}

// link links the desired skills. An explicit sync also unlinks those that no agent of the home wants.
func (f *skillFolder) link(unlink bool) (problems []string) {
	before, wantedBefore := maps.Clone(f.made.Sources), f.made.Wanted[f.agent]
	f.made.Wanted[f.agent] = f.desired
	wanted := slices.Concat(slices.Collect(maps.Values(f.made.Wanted))...)
	skills := slices.Clone(f.offered)
	for name, source := range before { // Paperclip may no longer offer it
		if !slices.ContainsFunc(skills, func(s Skill) bool { return s.RuntimeName == name }) {
			skills = append(skills, Skill{RuntimeName: name, Source: source})
		}
	}
	for _, skill := range skills {
		var err error
		target, state := filepath.Join(f.dir, skill.RuntimeName), f.state(skill)
		isOurLink := filepath.Dir(target) == f.dir && (state == installed || state == stale)
		switch desired, problem := slices.Contains(f.desired, skill.Key), f.problem(skill); {
		case desired && problem != "":
			problems = append(problems, problem)
		case desired:
			if state == stale {
				_ = os.Remove(target) // linking reports it
			}
			if state != installed {
				err = cmp.Or(os.MkdirAll(f.dir, 0o700), os.Symlink(skill.Source, target))
			}
			if f.state(skill) == installed { // perhaps by another run
				f.made.Sources[skill.RuntimeName], err = skill.Source, nil
			}
		case unlink && !slices.Contains(wanted, skill.Key) && isOurLink:
			err = os.Remove(target)
			delete(f.made.Sources, skill.RuntimeName)
		}
		if err != nil {
			problems = append(problems, err.Error())
		}
	}
	if !maps.Equal(before, f.made.Sources) || !slices.Equal(wantedBefore, f.desired) {
		if err := save(f.linksPath, f.made); err != nil {
			problems = append(problems, err.Error())
		}
	}
	return problems
}

func (f *skillFolder) list(warnings []string) *Skills {
	list := &Skills{AdapterType: AdapterType, Supported: true, Mode: "persistent", Desired: f.desired}
	for _, skill := range f.offered {
		skill.Desired = slices.Contains(f.desired, skill.Key)
		skill.Target = filepath.Join(f.dir, skill.RuntimeName)
		skill.State = f.state(skill)
		problem := f.problem(skill)
		if skill.Desired && problem != "" {
			skill.Detail = problem
			warnings = append(warnings, problem)
		}
		switch {
		case skill.State == external:
		case skill.Desired && problem != "":
			skill.State = "missing"
		case skill.Desired && skill.State != installed:
			skill.State, skill.Detail = "configured", "It is linked at the next run."
		case skill.State == "":
			skill.State = "available"
		case !skill.Desired:
			skill.State, skill.Detail = stale, "It is linked, perhaps for another agent in this Hermes home."
		}
		list.Entries = append(list.Entries, skill)
	}
	for _, key := range f.desired {
		if !slices.ContainsFunc(f.offered, func(s Skill) bool { return s.Key == key }) {
			warnings = append(warnings, "Paperclip does not offer the skill "+key)
			list.Entries = append(list.Entries, Skill{
				Key:         key,
				RuntimeName: path.Base(key),
				Desired:     true,
				Managed:     true,
				State:       "missing",
				Origin:      "external_unknown",
				OriginLabel: "Not on offer",
			})
		}
	}
	list.Entries = append(list.Entries, f.own("", 3)...)
	list.Warnings = lists.Distinct(warnings)
	return list
}

// own lists Hermes's own skills, which it keeps in folders of categories.
func (f *skillFolder) own(folder string, depth int) (skills []Skill) {
	entries, _ := os.ReadDir(filepath.Join(f.dir, folder))
	for _, entry := range entries {
		name := filepath.Join(folder, entry.Name())
		isPaperclips := slices.ContainsFunc(f.offered,
			func(s Skill) bool { return s.RuntimeName == name && f.state(s) != external })
		if isPaperclips || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		text, err := os.ReadFile(filepath.Join(f.dir, name, "SKILL.md"))
		if err == nil {
			skills = append(skills, Skill{
				Key:         entry.Name(),
				RuntimeName: entry.Name(),
				State:       installed,
				Origin:      "user_installed",
				OriginLabel: "Hermes skill",
				Location:    filepath.ToSlash(filepath.Join("skills", name)),
				ReadOnly:    true,
				Source:      filepath.Join(f.dir, name),
				Detail:      descriptionIn(string(text)),
			})
		} else if depth > 1 {
			skills = append(skills, f.own(name, depth-1)...)
		}
	}
	return skills
}

// descriptionIn reads the front matter of a SKILL.md.
func descriptionIn(text string) string {
	text, fenced := strings.CutPrefix(strings.TrimSpace(conf.Decode(text)), "---")
	matter, _, _ := strings.Cut(text, "\n---")
	if config, err := conf.ParseConfig(matter); fenced && err == nil {
		return strings.TrimSpace(config.Get("description").String())
	}
	return ""
}
