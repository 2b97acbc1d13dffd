package guard

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/guard/rules"
	"herma/internal/hermes"
)

// runsLocally reports whether the agent's commands see this machine's files, rather than a container's or another host's.
func (s *Settings) runsLocally() bool {
	isLocal := func(backend string) bool { return backend == "" || backend == "local" }
	return isLocal(s.Config.Get("terminal.backend").String()) && isLocal(s.Env.Get("TERMINAL_ENV"))
}

// ReadingScripts returns the policy with the means to read the scripts that a call runs or schedules.
func (s *Settings) ReadingScripts() rules.Policy {
	policy := s.Policy
	policy.ReadScript = func(name string) (string, error) { return readScript(cronScriptPath(s.home, name)) }
	if s.runsLocally() {
		policy.ReadProgram = readScript
	}
	return policy
}

// FollowingLinks returns the policy with the means to see also where a call's paths lead at present.
func (s *Settings) FollowingLinks() rules.Policy {
	policy := s.ReadingScripts()
	policy.RealPath, policy.Glob = fsutil.RealPath, glob
	policy.HermesHomes = append(slices.Clip(policy.HermesHomes), fsutil.RealPath(policy.HermesHomes[0]))
	policy.Herma = append(slices.Clip(policy.Herma), fsutil.RealPath(policy.Herma[0]))
	return policy
}

func glob(pattern string) []string {
	const most = 1000
	found, _ := filepath.Glob(pattern) // one that is malformed fits nothing
	return found[:min(len(found), most)]
}

// onThisMachine returns the policy for a call that is about to be made.
func (s *Settings) onThisMachine() rules.Policy {
	policy := s.FollowingLinks()
	policy.LookUp = lookUp
	if s.runsLocally() {
		policy.Exists = fsutil.Exists
	}
	return policy
}

// cronScriptPath is where cron finds a script.
func cronScriptPath(home hermes.Home, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(home.Dir, "scripts", name)
}

// readScript returns "" for a binary, and for a file that does not exist yet.
func readScript(path string) (string, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", errors.New("it is not a file")
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, 80))
	// A shell takes a file for a binary by a zero byte in its first line.
	if first, _, _ := bytes.Cut(head, []byte("\n")); err != nil || bytes.IndexByte(first, 0) > 0 {
		return "", err
	}
	if info.Size() > rules.MaxCommand {
		return "", errors.New("it is over 1 MB")
	}
	rest, err := io.ReadAll(io.LimitReader(file, rules.MaxCommand))
	text := bytes.TrimPrefix(append(head, rest...), []byte("\ufeff"))
	return string(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))), err
}

// lookUp resolves a name that a tool is about to resolve anyway. If that fails, so will the tool.
func lookUp(host string) []netip.Addr {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	return addresses
}
