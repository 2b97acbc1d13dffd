package eventlog

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"filippo.io/edwards25519"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/crypto/ssh"

	"herma/internal/base/jsonobj"
)

const (
	signatureAlg     = "ed25519"
	signatureVersion = 1
)

// signature is an entry of the signatures in meta.json.
type signature struct {
	Alg         string `json:"alg"`
	Key         string `json:"key"`
	Fingerprint string `json:"keyFingerprint"`
	Sig         string `json:"sig"`
	At          string `json:"at"`
	Version     int    `json:"payloadVersion"`
	Rolling     bool   `json:"rolling,omitzero"`
}

// Signed describes a signature that fits its log.
type Signed struct {
	Key         string `json:"key"`
	Fingerprint string `json:"keyFingerprint"`
	// At is the signer's own claim.
	At string `json:"at"`
	// Rolling marks one that was made while recording, to be renewed as the session grows.
	Rolling bool `json:"rolling"`
}

// statement is the bytes that are signed.
func (m *Meta) statement(at string) ([]byte, error) {
	raw, err := json.Marshal(map[string]any{"agitSignature": signatureVersion, "sessionId": m.SessionID,
		"headHash": m.HeadHash, "eventCount": m.EventCount, "at": at}, looseText)
	if err != nil {
		return nil, err
	}
	var h hasher
	err = h.value(raw, 0)
	return h.out, err
}

// Sign adds the key's signature over the head, in place of a rolling one by the same key.
func (m *Meta) Sign(key ssh.Signer, now time.Time, rolling bool) error {
	s := signature{Alg: signatureAlg, Key: keyLine(key.PublicKey()), Fingerprint: ssh.FingerprintSHA256(key.PublicKey()),
		At: now.UTC().Format(timeLayout), Version: signatureVersion, Rolling: rolling}
	statement, err := m.statement(s.At)
	if err != nil {
		return err
	}
	made, err := key.Sign(rand.Reader, statement)
	if err != nil {
		return err
	}
	s.Sig = base64.StdEncoding.EncodeToString(made.Blob)
	raw, err := json.Marshal(s)
	if err != nil {
		return err
	}
	// A key file can name a public key that is not its own.
	if _, err := m.check(raw); err != nil {
		return fmt.Errorf("the key made a signature that does not verify: %w", err)
	}
	m.Signatures = append(slices.DeleteFunc(slices.Clone(m.Signatures), func(old jsontext.Value) bool {
		signed, err := m.check(old)
		return err == nil && signed.Rolling && signed.Fingerprint == s.Fingerprint
	}), raw)
	return nil
}

// Signers checks every signature against the head and the count that the Meta itself gives.
func (m *Meta) Signers() ([]Signed, error) {
	var all []Signed
	for i, raw := range m.Signatures {
		signed, err := m.check(raw)
		if err != nil {
			return nil, fmt.Errorf("signature %d: %w", i+1, err)
		}
		all = append(all, signed)
	}
	return all, nil
}

// LacksSignatureOf reports whether other has a signature that m neither has nor renews. A rolling one is renewed by any
// other of its key. Either Meta may be nil.
func (m *Meta) LacksSignatureOf(other *Meta) bool {
	if other == nil {
		return false
	}
	return slices.ContainsFunc(other.Signatures, func(raw jsontext.Value) bool {
		theirs, field := jsonobj.Parse(raw), "sig"
		if theirs.Is("rolling", "true") {
			field = "key"
		}
		return m == nil || !slices.ContainsFunc(m.Signatures, func(own jsontext.Value) bool {
			return jsonobj.Parse(own).String(field) == theirs.String(field)
		})
	})
}

func (m *Meta) check(raw jsontext.Value) (Signed, error) {
	var s signature
	if err := json.Unmarshal(raw, &s, looseText); err != nil {
		return Signed{}, fmt.Errorf("it cannot be read: %w", err)
	}
	if s.Alg != signatureAlg || s.Version != signatureVersion {
		return Signed{}, fmt.Errorf("algorithm %q with payload version %d is not one that this herma reads", s.Alg, s.Version)
	}
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(s.Key))
	if err != nil || key.Type() != ssh.KeyAlgoED25519 || anyoneCanSign(key) {
		return Signed{}, errors.New("its key is not a sound Ed25519 key")
	}
	if s.Fingerprint != ssh.FingerprintSHA256(key) {
		return Signed{}, errors.New("its fingerprint is not that of its key")
	}
	statement, err := m.statement(s.At)
	if err != nil {
		return Signed{}, err
	}
	blob, err := base64.StdEncoding.DecodeString(s.Sig)
	if err != nil || key.Verify(statement, &ssh.Signature{Format: key.Type(), Blob: blob}) != nil {
		return Signed{}, fmt.Errorf("%s did not sign this log: the log or the signature was rewritten", s.Fingerprint)
	}
	return Signed{Key: keyLine(key), Fingerprint: s.Fingerprint, At: s.At, Rolling: s.Rolling}, nil
}

func keyLine(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

// anyoneCanSign reports whether the key is a point of small order, under which a signature needs
// no private key. agit refuses those, and Go's verifier does not.
func anyoneCanSign(key ssh.PublicKey) bool {
	blob := key.Marshal()
	point, err := new(edwards25519.Point).SetBytes(blob[len(blob)-32:])
	return err != nil || point.MultByCofactor(point).Equal(edwards25519.NewIdentityPoint()) == 1
}
