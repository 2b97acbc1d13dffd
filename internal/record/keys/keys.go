// Package keys finds the Ed25519 SSH key to sign with, and reads lists of trusted keys.
//
// It writes nothing, and no error of its quotes a private key.
package keys

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"herma/internal/base/fsutil"
)

// agentTimeout leaves time for an agent that asks its user.
const agentTimeout = time.Minute

// Source says where to look for a key.
type Source struct {
	// File is a private key, or the public key of one in the agent. If it is empty, the key is
	// .ssh/id_ed25519 in Home, or else the agent's only Ed25519 key.
	File, Home string
	// Agent is the SSH agent's socket, if there is one.
	Agent string
	// Passphrase is asked for a protected key that the agent does not hold.
	Passphrase func(file string) (string, error)
}

// Open returns the key.
func (s Source) Open() (ssh.Signer, error) {
	if s.File == "" {
		s.File = filepath.Join(s.Home, ".ssh", "id_ed25519")
		if _, err := os.Stat(s.File); s.Home == "" || errors.Is(err, fs.ErrNotExist) {
			return s.onlyAgentKey()
		}
	}
	text, err := fsutil.ReadText(s.File)
	if err != nil {
		return nil, err
	}
	key, err := s.parse([]byte(text))
	if err == nil {
		err = checkType(key.PublicKey())
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.File, err)
	}
	return key, nil
}

func checkType(key ssh.PublicKey) error {
	if key.Type() != ssh.KeyAlgoED25519 {
		return fmt.Errorf("it is a key of type %s, and signatures need Ed25519: 'ssh-keygen -t ed25519' makes one", key.Type())
	}
	return nil
}

func (s Source) parse(text []byte) (ssh.Signer, error) {
	if public, _, _, _, err := ssh.ParseAuthorizedKey(text); err == nil {
		if err := checkType(public); err != nil {
			return nil, err
		}
		key, err := s.inAgent(public)
		if err != nil {
			return nil, fmt.Errorf("it is a public key, and %w", err)
		}
		return key, nil
	}
	key, err := ssh.ParsePrivateKey(text)
	locked, isLocked := errors.AsType[*ssh.PassphraseMissingError](err)
	if err == nil {
		return key, nil
	}
	if !isLocked {
		return nil, errors.New("it is not an Ed25519 key as ssh-keygen writes them")
	}
	if locked.PublicKey != nil {
		if err := checkType(locked.PublicKey); err != nil {
			return nil, err
		}
		if key, err := s.inAgent(locked.PublicKey); err == nil {
			return key, nil
		}
	}
	passphrase, err := s.Passphrase(s.File)
	if err != nil {
		return nil, err
	}
	key, err = ssh.ParsePrivateKeyWithPassphrase(text, []byte(passphrase))
	if errors.Is(err, x509.IncorrectPasswordError) || passphrase == "" {
		return nil, errors.New("the passphrase is wrong")
	}
	return key, err
}

// ask connects anew for each request, so that a signer outlives a restart of the agent.
func ask[T any](socket string, request func(agent.Agent) (T, error)) (answer T, err error) {
	if socket == "" {
		return answer, errors.New("there is no SSH agent")
	}
	conn, err := net.DialTimeout("unix", socket, agentTimeout)
	if err == nil {
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(agentTimeout))
		answer, err = request(agent.NewClient(conn))
	}
	if err != nil {
		err = fmt.Errorf("the SSH agent failed: %w", err)
	}
	return answer, err
}

type agentKey struct {
	socket string
	public ssh.PublicKey
}

func (k agentKey) PublicKey() ssh.PublicKey { return k.public }

func (k agentKey) Sign(_ io.Reader, data []byte) (*ssh.Signature, error) {
	return ask(k.socket, func(a agent.Agent) (*ssh.Signature, error) { return a.Sign(k.public, data) })
}

func (s Source) inAgent(public ssh.PublicKey) (ssh.Signer, error) {
	held, err := ask(s.Agent, agent.Agent.List)
	if err == nil && !slices.ContainsFunc(held, func(k *agent.Key) bool { return bytes.Equal(k.Blob, public.Marshal()) }) {
		err = errors.New("the SSH agent does not hold it")
	}
	return agentKey{s.Agent, public}, err
}

func (s Source) onlyAgentKey() (ssh.Signer, error) {
	held, err := ask(s.Agent, agent.Agent.List)
	if err == nil {
		held = slices.DeleteFunc(held, func(k *agent.Key) bool { return checkType(k) != nil })
		if len(held) == 1 {
			return agentKey{s.Agent, held[0]}, nil
		}
		err = fmt.Errorf("the SSH agent holds %d Ed25519 keys", len(held))
	}
	return nil, fmt.Errorf("there is no %s, and %w: name a key, or its .pub file, with --key", s.File, err)
}

// Trusted names keys by their fingerprints.
type Trusted map[string]string

// ReadTrusted reads public keys, one a line, each with an optional name before it or comment after it.
func ReadTrusted(path string) (Trusted, error) {
	text, err := fsutil.ReadText(path)
	if err != nil {
		return nil, err
	}
	trusted, err := parseTrusted(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return trusted, nil
}

func parseTrusted(text string) (Trusted, error) {
	trusted := Trusted{}
	for i, line := range strings.Split(strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n"), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		key, name, before, _, err := ssh.ParseAuthorizedKey([]byte(line))
		// To pass over a limit, such as valid-before, would trust a key further than its owner meant.
		limited := slices.ContainsFunc(before, func(word string) bool {
			return strings.Contains(word, "=") || strings.EqualFold(word, "cert-authority") || strings.HasPrefix(word, "@")
		})
		if err != nil || limited {
			return nil, fmt.Errorf("line %d is not of the form [NAME] ssh-ed25519 KEY [COMMENT], "+
				"with a NAME that has spaces in quotes, and no options", i+1)
		}
		if len(before) > 0 {
			name = strings.Trim(strings.Join(before, ","), `"`)
		}
		if checkType(key) == nil {
			trusted[ssh.FingerprintSHA256(key)] = name
		}
	}
	if len(trusted) == 0 {
		return nil, errors.New("it lists no Ed25519 key")
	}
	return trusted, nil
}
