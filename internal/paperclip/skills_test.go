package paperclip

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSkillsGoIntoTheRightProfile(t *testing.T) { // 22
	for _, chosen := range []string{`"env": {"HERMES_HOME": "~/.hermes/profiles/work"}`, `"extraArgs": ["--profile=work"]`, `"hermesCommand": "work"`} {
		u := newUser(t, "")
		u.write("bin/work", "#!/bin/sh\nexec '/my tools/hermes' -p work \"$@\"\n")
		const skills = ".hermes/profiles/work/skills/"
		u.write(skills+"writing/notes/SKILL.md", "\ufeff---\r\ndescription: >\r\n  Keeps notes\r\n---\r\n")
		u.write(skills+"taken/SKILL.md", "mine")
		agent := "a"
		ask := func(method, version string, desired ...any) string {
			var offered []string
			for _, name := range []string{"paperclip", "plans", "taken", "../out"} {
				u.write(filepath.Join(version, "s", name, "SKILL.md"), version)
				offered = append(
					offered,
					fmt.Sprintf(`{"key": "paperclipai/paperclip/%s", "runtimeName": %q, "source": %q}`, name, name,
						filepath.Join(u.home, version, "s", name)),
				)
			}
			config := parse[Object](t, "{"+chosen+`, "paperclipRuntimeSkills": [`+strings.Join(offered, ",")+"]}")
			list, err := u.Answer(t.Context(), method,
				&Call{Request: Request{Config: config, Agent: Object{"id": agent}}, Skills: desired})
			if err != nil {
				t.Fatal(err)
			}
			var states []string
			for _, skill := range list.(*Skills).Entries {
				states = append(states, skill.RuntimeName+":"+skill.State)
			}
			return fmt.Sprintf("%s, %d", strings.Join(states, " "), len(list.(*Skills).Warnings))
		}
		read := func(name string) string {
			data, _ := os.ReadFile(filepath.Join(u.home, skills, name, "SKILL.md"))
			return string(data)
		}
		for _, step := range [][2]string{
			{ask("listSkills", "v1"), "paperclip:configured plans:available taken:external ../out:available taken:installed notes:installed, 0"},
			{ask("syncSkills", "v1", "Plans", map[string]any{"key": "taken"}, "../out", "unknown"),
				"paperclip:installed plans:installed taken:external ../out:missing unknown:missing taken:installed notes:installed, 3"},
			{read("plans") + read("taken") + read("../out"), "v1mine"},
			{ask("syncSkills", "v2"), "paperclip:installed plans:available taken:external ../out:available taken:installed notes:installed, 0"},
			{read("paperclip") + read("plans") + read("taken"), "v2mine"},
			{descriptionIn(read("writing/notes")), "Keeps notes"},
		} {
			if step[0] != step[1] {
				t.Errorf("%s:\ngot  %s\nwant %s", chosen, step[0], step[1])
			}
		}
		ask("syncSkills", "v2", "plans")
		agent = "b"
		ask("syncSkills", "v2")
		if read("plans") != "v2" {
			t.Errorf("%s: one agent's sync took another's skill", chosen)
		}
		if _, err := os.Stat(filepath.Join(u.home, ".hermes", "skills")); err == nil {
			t.Errorf("%s: the root got skills", chosen)
		}
	}
}
