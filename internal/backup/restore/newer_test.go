package restore

import (
	"crypto/md5"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

func TestEditedSkillBeatsTheBundledOneHoweverOld(t *testing.T) {
	t.Parallel()
	const skill = "skills/dev/plan/SKILL.md"
	manifest := fmt.Sprintf("plan:%x\n", md5.Sum([]byte("SKILL.mdstock")))
	for _, c := range [][2]string{{"edited", "stock"}, {"stock", "edited"}} {
		for _, age := range []time.Duration{-time.Hour, time.Hour} {
			from, to := newMachine(t, skill, c[0], "skills/.bundled_manifest", manifest), newMachine(
				t,
				skill,
				c[1],
				"skills/.bundled_manifest",
				manifest,
			)
			check(os.Chtimes(from.path(skill), time.Time{}, time.Now().Add(age)))
			to.restore(from.backUp(true), Options{})
			to.expect(skill, "edited")
		}
	}
}

func TestTheSideThatLosesIsNamed(t *testing.T) {
	t.Parallel()
	from, to := newMachine(t, "notes.txt", "theirs"), newMachine(t, "notes.txt", "ours")
	check(os.Chtimes(from.path("notes.txt"), time.Time{}, time.Unix(1e9, 0)))
	if notes := strings.Join(to.restore(from.backUp(true), Options{}).Notes, "\n"); !strings.Contains(
		notes,
		"--only notes.txt --strategy replace",
	) {
		t.Error(notes)
	}
}
