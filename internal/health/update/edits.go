package update

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/csv"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"herma/internal/hermes/install"
)

// git only reads. The repository is named, so that one around the folder is not taken for it.
func git(ctx context.Context, dir string, args ...string) (string, error) {
	args = append([]string{"--no-optional-locks", "-C", dir, "--git-dir", ".git"}, args...)
	out, err := exec.CommandContext(ctx, "git", args...).Output()
	return strings.TrimRight(string(out), "\r\n"), err
}

const editsCheck = "local-edits"

func (c *checker) localEdits() {
	switch in := c.Hermes; {
	case in.Method == "git":
		c.gitEdits(in.Code)
	case in.Method == "pip" && in.Code == in.Packages:
		c.pipEdits(in)
	default:
		c.add(editsCheck, Unchecked, "there is no checkout or list of installed files to compare Hermes's code with",
			"save any edits of yours by hand")
	}
	c.pass(editsCheck, "Hermes's code has none")
}

// gitEdits follows Hermes's updater: it stashes, pulls, resets hard if the history has diverged,
// and applies the stash again.
func (c *checker) gitEdits(code string) {
	status, err := git(c.ctx, code, "status", "--porcelain")
	if err != nil {
		c.add(editsCheck, Unchecked, fmt.Sprintf("git cannot read %s: %v", code, err), "run 'git status' there")
		return
	}
	var edited []string
	for line := range strings.Lines(status) {
		// The updater takes changes to npm's lock files for noise.
		name := strings.TrimSpace(line[min(3, len(line)):])
		if !strings.HasSuffix(name, "package-lock.json") && name != ".install_method" {
			edited = append(edited, name)
		}
	}
	config, _ := c.Home.Config() // which has a check of its own
	save := fmt.Sprintf("save them with: git -C %s stash --include-untracked", quote(code))
	if len(edited) > 0 && strings.EqualFold(config.Get("updates.non_interactive_local_changes").String(), "discard") {
		c.add(editsCheck, Blocker,
			"updates.non_interactive_local_changes lets the update discard your edits to "+firstFew(edited), save)
	} else if len(edited) > 0 {
		c.add(editsCheck, Warning, "the update stashes your edits, and they may not apply again: "+firstFew(edited), save)
	}
	branch, _ := git(c.ctx, code, "branch", "--show-current")
	if branch != "main" {
		c.add(editsCheck, Warning, "the checkout is not on main, and the update switches to it",
			"to stay on a branch, run 'herma update -- --branch NAME'")
	}
	own, err := git(c.ctx, code, "rev-list", "--count", "refs/heads/main", "--not", "--remotes", "--exclude=main", "--branches")
	if err == nil && own != "0" {
		c.add(editsCheck, Blocker, "the update may reset main, which has commits that are nowhere else: "+own,
			fmt.Sprintf("keep them with: git -C %s branch my-edits main", quote(code)))
	}
}

// pipEdits checks the files against the hashes that were noted when they were installed.
func (c *checker) pipEdits(in install.Installed) {
	data, err := os.ReadFile(in.Metadata("RECORD"))
	rows, parseErr := csv.NewReader(strings.NewReader(string(data))).ReadAll()
	if err != nil || parseErr != nil || len(rows) == 0 || len(rows[0]) < 2 {
		c.add(editsCheck, Unchecked, "the list of installed files cannot be read", "save any edits of yours by hand")
		return
	}
	var edited []string
	for _, row := range rows {
		// Tools that move an environment rewrite its launchers.
		if wanted, ok := strings.CutPrefix(row[1], "sha256="); ok && !strings.Contains(row[0], "../bin/") &&
			!strings.Contains(row[0], "../Scripts/") {
			content, err := os.ReadFile(filepath.Join(in.Packages, row[0]))
			if sum := sha256.Sum256(content); err == nil && base64.RawURLEncoding.EncodeToString(sum[:]) != wanted {
				edited = append(edited, row[0])
			}
		}
	}
	if len(edited) > 0 {
		c.add(editsCheck, Blocker, "the update overwrites your edits to "+firstFew(edited),
			"copy them out of "+in.Packages+", then run 'herma update --force'")
	}
}
