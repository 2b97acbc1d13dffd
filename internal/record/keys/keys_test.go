package keys

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/text/encoding/unicode"
)

func newKey() (private ed25519.PrivateKey, line string) {
	public, private, _ := ed25519.GenerateKey(nil)
	key, _ := ssh.NewPublicKey(public)
	return private, string(ssh.MarshalAuthorizedKey(key))
}

func saved(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func asSaved(text string) []string {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return []string{
		text,
		"\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"\n\n" + text + "\n\n",
		strings.TrimSpace(text),
		wide,
	}
}

func startAgent(t *testing.T, keys ...ed25519.PrivateKey) string {
	ring := agent.NewKeyring()
	for _, key := range keys {
		_ = ring.Add(agent.AddedKey{PrivateKey: key})
	}
	t.Chdir(t.TempDir()) // a socket's path must be short
	listener, err := net.Listen("unix", "agent")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = agent.ServeAgent(ring, conn)
			_ = conn.Close()
		}
	}()
	return "agent"
}

func TestOpen(t *testing.T) {
	private, public := newKey()
	_, stranger := newKey()
	plain, _ := ssh.MarshalPrivateKey(private, "")
	protected, _ := ssh.MarshalPrivateKeyWithPassphrase(private, "", []byte("sesame"))
	pkcs8, _ := x509.MarshalPKCS8PrivateKey(private)
	curve, _ := ecdsa.GenerateKey(elliptic.P256(), nil)
	other, _ := ssh.MarshalPrivateKey(curve, "")
	file := func(block *pem.Block) string { return saved(t, string(pem.EncodeToMemory(block))) }
	says := func(answer string) func(string) (string, error) {
		return func(string) (string, error) { return answer, nil }
	}
	socket := startAgent(t, private)
	good := []Source{
		{File: file(&pem.Block{Type: "PRIVATE KEY", Bytes: pkcs8})},
		{File: file(protected), Passphrase: says("sesame"), Agent: "gone"},
		{File: file(protected), Agent: socket},
		{File: saved(t, public), Agent: socket},
		{Home: t.TempDir(), Agent: socket},
	}
	for _, text := range asSaved(string(pem.EncodeToMemory(plain))) {
		good = append(good, Source{File: saved(t, text)})
	}
	for i, source := range good {
		key, err := source.Open()
		if err != nil {
			t.Fatalf("source %d: %v", i, err)
		}
		if made, err := key.Sign(
			nil,
			[]byte("x"),
		); err != nil ||
			!ed25519.Verify(private.Public().(ed25519.PublicKey), []byte("x"), made.Blob) {
			t.Errorf("source %d does not sign: %v", i, err)
		}
	}
	for want, source := range map[string]Source{
		"passphrase is wrong":   {File: file(protected), Passphrase: says("barley")},
		"need Ed25519":          {File: file(other)},
		"not an Ed25519 key":    {File: saved(t, "hello")},
		"does not hold it":      {File: saved(t, stranger), Agent: socket},
		"there is no SSH agent": {Home: t.TempDir()},
	} {
		if _, err := source.Open(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAgentWithTwoKeysIsNotGuessedAt(t *testing.T) {
	a, _ := newKey()
	b, _ := newKey()
	if _, err := (Source{Home: t.TempDir(), Agent: startAgent(t, a, b)}).Open(); err == nil ||
		!strings.Contains(err.Error(), "holds 2") {
		t.Error(err)
	}
}

func TestReadTrusted(t *testing.T) {
	_, a := newKey()
	_, b := newKey()
	for _, text := range asSaved("# ours\n\"Ada L\" " + a + "\n" + strings.TrimSpace(b) + " build host\n") {
		trusted, err := ReadTrusted(saved(t, text))
		names := map[string]bool{}
		for _, name := range trusted {
			names[name] = true
		}
		if err != nil || len(trusted) != 2 || !names["Ada L"] || !names["build host"] {
			t.Errorf("%q: %v, %v", text, trusted, err)
		}
	}
	for _, text := range []string{"", "# " + a, a + "nonsense", `ada valid-before="20200101" ` + a, "cert-authority " + a, "@revoked " + a, "* cert-authority " + a} {
		if _, err := ReadTrusted(saved(t, text)); err == nil {
			t.Errorf("%q is taken", text)
		}
	}
}

func FuzzTrusted(f *testing.F) {
	_, line := newKey()
	f.Add("ada " + line)
	f.Fuzz(func(t *testing.T, text string) {
		if trusted, err := parseTrusted(text); (err == nil) != (len(trusted) > 0) {
			t.Error(trusted, err)
		}
	})
}
