package paperclip

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"herma/internal/base/lazy"
	"herma/internal/base/lists"
)

// maxArgument is the size of the longest argument or variable. Linux allows 128 KiB for each, and
// Windows 32,767 characters for the whole command line.
func maxArgument() int {
	if runtime.GOOS == "windows" {
		return 14_000
	}
	return 120_000
}

// arguments are those of "hermes", up to the prompt. Resume is a session's id, or empty.
func (j *job) arguments(ctx context.Context, resume, resumeDir string) []string {
	c := j.config
	// -Q is not optional: without it Hermes expands "@file" in the prompt, and exits 0 after a failure.
	args := []string{"chat", "-Q", "--source", "tool"}
	add := func(wanted bool, words ...string) {
		if wanted {
			args = append(args, words...)
		}
	}
	add(c.model != "", "-m", c.model)
	add(!strings.EqualFold(j.route.Provider, auto), "--provider", j.route.Provider)
	add(c.toolsets != "", "-t", c.toolsets)
	add(c.maxTurns > 0, "--max-turns", strconv.Itoa(c.maxTurns))
	add(c.worktree, "-w")
	add(c.checkpoints, "--checkpoints")
	add(c.verbose, "-v")
	add(!c.denyApproval, "--yolo")
	add(resume != "", "--resume", resume)
	add(resumeDir != "" && resumeDir != j.cwd && j.takes(ctx, "--no-restore-cwd"), "--no-restore-cwd")
	// Paperclip's form saves a thinking effort under a flag that no Hermes has.
	for rest := c.extraArgs; len(rest) > 0; rest = rest[1:] {
		flag, effort, joined := strings.Cut(rest[0], "=")
		if flag != "--reasoning-effort" {
			add(true, rest[0])
			continue
		}
		if !joined && len(rest) > 1 {
			rest, effort = rest[1:], rest[1]
		}
		if j.takes(ctx, "--reasoning") {
			add(effort != "", "--reasoning", effort)
		} else {
			j.warn("this Hermes takes no reasoning effort on its command line, so %q is left out: "+
				"set agent.reasoning_effort in its config.yaml", effort)
		}
	}
	return args
}

// query turns the prompt into an argument. One that is too long goes into a file, which the caller removes.
func (j *job) query(ctx context.Context, prompt string) (argument, file string, err error) {
	if len(prompt) <= maxArgument() {
		return "--query=" + prompt, "", nil
	}
	f, err := os.CreateTemp(j.env["TMPDIR"], "paperclip-brief-*.md")
	if err != nil {
		return "", "", fmt.Errorf("cannot save the long prompt: %w", err)
	}
	_, err = f.WriteString(prompt)
	err = cmp.Or(err, f.Close())
	if j.takes(ctx, "--query-file") {
		return "--query-file=" + f.Name(), f.Name(), err
	}
	// The end says what to do, so it is the middle that goes.
	head := strings.ToValidUTF8(prompt[:maxArgument()*3/5], "")
	tail := strings.ToValidUTF8(prompt[len(prompt)-maxArgument()/5:], "")
	notice := fmt.Sprintf("[This message is too long to send whole, and is cut here. Before anything else, read all of it in "+
		"%s: %d bytes, of which you have the first %d and the last %d. The file is removed when you finish.]",
		f.Name(), len(prompt), len(head), len(tail))
	return "--query=" + head + "\n\n" + notice + "\n\n" + tail, f.Name(), err
}

// takes reports whether this Hermes has a flag.
func (j *job) takes(ctx context.Context, flag string) bool {
	if j.flags == nil {
		j.flags = j.flagsOf(ctx, j.setup)
	}
	return slices.Contains(j.flags, flag)
}

// helpCache spares a run the second that "hermes chat --help" takes.
type helpCache struct {
	Version int      `json:"version"`
	Stamp   string   `json:"stamp"`
	Flags   []string `json:"flags"`
}

var longFlag = lazy.Regexp(`--[a-z][a-z-]*`)

func (a *Adapter) flagsOf(ctx context.Context, s *setup) []string {
	info, err := os.Stat(s.program)
	if err != nil {
		return nil
	}
	// An update of a checkout can leave the program's own file as it was, so the answer lasts a day.
	stamp := fmt.Sprint(info.Size(), info.ModTime().UnixNano(), a.Now().UTC().Format(time.DateOnly))
	path := a.path("flags", keyOf(s.program)+".json")
	var cache helpCache
	if load(path, &cache, &cache.Version) == nil && cache.Stamp == stamp {
		return cache.Flags
	}
	help, err := s.ask(ctx, "chat", "--help")
	flags := lists.Distinct(longFlag().FindAllString(help, -1))
	if err == nil {
		_ = save(path, helpCache{Version: formatVersion, Stamp: stamp, Flags: flags}) // it only saves time
	}
	return flags
}

// ask runs Hermes for a short answer.
func (s *setup) ask(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, s.program, args...)
	cmd.Env = s.env.environ()
	cmd.WaitDelay = time.Second
	out, err := cmd.CombinedOutput()
	return string(out), err
}
