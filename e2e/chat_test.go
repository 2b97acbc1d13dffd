//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A Chat is an interactive Hermes on a terminal of its own.
type Chat struct {
	ID string // of the session that it started with

	rig      *Rig
	cmd      *exec.Cmd
	terminal *os.File
	screen   []byte // what Hermes has printed since the last line was typed
}

var (
	bannerSession = regexp.MustCompile(`Session: (\S+)`)
	idlePrompt    = regexp.MustCompile(`[\r\n]❯`)
	escapeCodes   = regexp.MustCompile(`\x1b(?:\[[0-9;?>]*[ -/]*[@-~]|\][^\a]*\a)`)
)

// Chat starts an interactive Hermes. The flags are those of "hermes chat".
func (r *Rig) Chat(flags ...string) *Chat {
	r.t.Helper()
	terminal, other := r.openTerminal()
	c := &Chat{rig: r, cmd: r.hermes(append([]string{"--cli"}, flags...)), terminal: terminal}
	c.cmd.Stdin, c.cmd.Stdout, c.cmd.Stderr = other, other, other
	c.cmd.SysProcAttr.Setctty = true
	r.must(c.cmd.Start())
	r.must(other.Close())
	r.t.Cleanup(func() { _, _ = c.cmd.Wait(), terminal.Close() }) // it has exited, or is killed just before
	c.Wait("Session: ")
	if m := bannerSession.FindStringSubmatch(c.text()); m != nil {
		c.ID = m[1]
	}
	return c
}

// Send types a prompt or a slash command, and waits until Hermes prints until,
// which should not be part of the line.
func (c *Chat) Send(line, until string) {
	c.rig.t.Helper()
	c.enter(line)
	c.Wait(until)
}

// Wait waits until Hermes has printed text since the last line was typed, and
// is back at its prompt.
func (c *Chat) Wait(text string) {
	c.rig.t.Helper()
	c.rig.must(c.terminal.SetReadDeadline(time.Now().Add(patience)))
	for {
		if _, after, ok := strings.Cut(c.text(), text); ok && idlePrompt.MatchString(after) {
			return
		}
		if err := c.read(); err != nil {
			c.rig.t.Fatalf("waiting for %q: %v; Hermes printed:\n%s", text, err, c.summary())
		}
	}
}

// Exit ends the session with /exit and waits for Hermes to finish.
func (c *Chat) Exit() {
	c.rig.t.Helper()
	c.enter("/exit")
	c.rig.must(c.terminal.SetReadDeadline(time.Now().Add(patience)))
	err := c.read()
	for err == nil {
		err = c.read()
	}
	if os.IsTimeout(err) {
		c.rig.t.Fatalf("Hermes did not exit; it printed:\n%s", c.summary())
	}
	c.rig.must(c.cmd.Wait())
}

func (c *Chat) enter(line string) {
	c.rig.t.Helper()
	c.screen = nil
	const clearLine = "\x15" // /undo leaves the undone prompt in the input line
	_, err := c.terminal.WriteString(clearLine + line)
	c.rig.must(err)
	if hermesMinor >= 22 { // which takes an Enter that comes at once for part of a paste
		c.awaitEcho(line)
		time.Sleep(300 * time.Millisecond)
	}
	_, err = c.terminal.WriteString("\r")
	c.rig.must(err)
}

// awaitEcho waits a while for the last word of a line. It may never come: over a line that /undo left, Hermes draws
// only the characters that differ.
func (c *Chat) awaitEcho(line string) {
	c.rig.t.Helper()
	c.rig.must(c.terminal.SetReadDeadline(time.Now().Add(10 * time.Second)))
	for !strings.Contains(c.text(), line[strings.LastIndex(line, " ")+1:]) {
		err := c.read()
		if os.IsTimeout(err) {
			c.rig.t.Logf("no echo of %q, only:\n%s", line, c.summary())
			return
		}
		c.rig.must(err)
	}
}

func (c *Chat) read() error {
	buffer := make([]byte, 64<<10)
	n, err := c.terminal.Read(buffer)
	c.screen = append(c.screen, buffer[:n]...)
	return err
}

func (c *Chat) text() string { return string(escapeCodes.ReplaceAll(c.screen, nil)) }

// summary is text without the lines that Hermes draws again and again.
func (c *Chat) summary() string {
	var lines []string
	for line := range strings.Lines(c.text()) {
		line = strings.Trim(line, "─ \r\n")
		if !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n")
}

// openTerminal returns the two ends of a new pseudo-terminal, wide enough that
// short replies are not wrapped.
func (r *Rig) openTerminal() (ours, theirs *os.File) {
	r.t.Helper()
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	r.must(err)
	r.must(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	r.must(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 50, Col: 240}))
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	r.must(err)
	theirs, err = os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|unix.O_NOCTTY, 0)
	r.must(err)
	return os.NewFile(uintptr(fd), "terminal"), theirs
}
