//go:build e2e && linux

package e2e

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// An IRC is a chat server on loopback with just enough of the protocol for Hermes's IRC platform.
type IRC struct {
	rig      *Rig
	listener net.Listener

	mu   sync.Mutex
	bot  net.Conn          // set once Hermes has joined
	said map[string]string // what Hermes has said to each person since their last message
}

// NewIRC starts a server, and points the Hermes home at it. Anyone may talk to the agent.
func (r *Rig) NewIRC(home string) *IRC {
	r.t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.must(err)
	r.t.Cleanup(func() { _ = listener.Close() })
	c := &IRC{rig: r, listener: listener, said: map[string]string{}}
	port := listener.Addr().(*net.TCPAddr).Port
	r.WriteFile(filepath.Join(home, ".env"), fmt.Sprintf("IRC_SERVER=127.0.0.1\nIRC_PORT=%d\nIRC_USE_TLS=false\n"+
		"IRC_NICKNAME=bot%[1]d\nIRC_CHANNEL=#home\nIRC_HOME_CHANNEL=#home\nIRC_ALLOWED_USERS=ada,bo\n", port))
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go c.serve(conn)
		}
	}()
	return c
}

func (c *IRC) serve(conn net.Conn) {
	defer conn.Close()
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		command, rest, _ := strings.Cut(lines.Text(), " ")
		c.mu.Lock()
		switch command {
		case "NICK":
			_, _ = fmt.Fprintf(conn, ":server 001 %s :welcome\r\n", rest)
		case "JOIN":
			if c.bot == nil { // "hermes send" joins too
				c.bot = conn
			}
		case "PRIVMSG":
			person, text, _ := strings.Cut(rest, " :")
			c.said[person] += text + "\n"
		}
		c.mu.Unlock()
	}
}

// Say sends Hermes a direct message, once it has joined.
func (c *IRC) Say(person, text string) {
	c.rig.t.Helper()
	c.rig.Await("Hermes to join the chat", func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.bot == nil {
			return false
		}
		c.said[person] = ""
		_, err := fmt.Fprintf(c.bot, ":%s!u@h PRIVMSG bot :%s\r\n", person, text)
		return err == nil
	})
}

// Forget has Say wait for the next gateway to join.
func (c *IRC) Forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.bot = nil
}

// Heard returns what Hermes has said to a person since their last message.
func (c *IRC) Heard(person string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.said[person]
}

// Hear waits until Hermes has said the text to a person.
func (c *IRC) Hear(person, text string) {
	c.rig.t.Helper()
	defer func() {
		if c.rig.t.Failed() {
			c.rig.t.Logf("%s heard: %s", person, c.Heard(person))
		}
	}()
	c.rig.Await(person+" to hear "+text, func() bool { return strings.Contains(c.Heard(person), text) })
}

// Gateway starts the gateway of the home, and returns a function that kills it.
func (r *Rig) Gateway() (gateway *exec.Cmd, kill func()) {
	r.t.Helper()
	gateway = r.command(os.Getenv("HERMES_BIN"), "gateway", "run")
	r.must(gateway.Start())
	kill = sync.OnceFunc(func() {
		_ = gateway.Cancel()
		_ = gateway.Wait()
	})
	r.t.Cleanup(kill)
	return gateway, kill
}
