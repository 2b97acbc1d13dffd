package eventlog

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/crypto/ssh"
)

func testKey(seed byte) ssh.Signer {
	key, _ := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, 32)))
	return key
}

func signedSample(t testing.TB) ([]string, *Meta) {
	lines, meta := sample(t)
	meta.SessionID = "s"
	if err := meta.Sign(testKey(1), time.Unix(2, 0), false); err != nil {
		t.Fatal(err)
	}
	return lines, meta
}

// Node's crypto module made this signature, from the seed of 32 ones, as agit's specification says.
const signedElsewhere = `{"agitSchema":1,"sessionId":"s<é>","eventCount":7,"headHash":"abababababababababababababababababababababababababababababababab",
"signatures":[{"alg":"ed25519","key":"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIIqI4910CfGV/VLbLTy6XXLKZwm/HZQSG/N0iAG0D29c","keyFingerprint":"SHA256:fe85JkIjo8VPe+XqXJGH5Mau1EMFdK1OdKvJUFicyA8","sig":"vBWv8IaPG97qbiauVZ0RY+faR2yQzi0XtADWTR6K/xsD2XYvoxN0giWq3oe66swzY2/HBA21MfnQSJB9UnY4DQ==","at":"2026-01-02T03:04:05.006Z","payloadVersion":1}]}`

func TestSignatureIsAgits(t *testing.T) {
	theirs, err := ParseMeta([]byte(signedElsewhere))
	if err != nil {
		t.Fatal(err)
	}
	if signers, err := theirs.Signers(); err != nil || len(signers) != 1 {
		t.Fatal(signers, err)
	}
	ours := *theirs
	ours.Signatures = nil
	if err := ours.Sign(
		testKey(1),
		time.UnixMilli(1767323045006),
		false,
	); err != nil ||
		!bytes.Equal(ours.Signatures[0], theirs.Signatures[0]) {
		t.Errorf("got %s, %v", ours.Signatures, err)
	}
}

// rechain does what a forger would: it gives the events new hashes, and meta.json the new head.
func rechain(t *testing.T, lines []string, meta Meta) ([]string, *Meta) {
	var log bytes.Buffer
	w := NewWriter(&log, "s", Position{})
	for e, err := range Events(strings.NewReader(strings.Join(lines, ""))) {
		if err != nil || w.Append(e.Time(), e.Decode()) != nil {
			t.Fatal("cannot chain", err)
		}
	}
	meta.EventCount, meta.HeadHash = w.Events, w.Head
	return slices.Collect(strings.Lines(log.String())), &meta
}

func TestEveryForgeryOfASignedLogIsCaught(t *testing.T) {
	lines, meta := signedSample(t)
	if v := verify(
		rechain(t, lines, *meta),
	); !v.OK ||
		v.Signatures[0].Fingerprint != ssh.FingerprintSHA256(testKey(1).PublicKey()) {
		t.Fatalf("untouched: %+v", v)
	}
	forgeries := map[string][]string{}
	for i := range lines {
		changed, swapped, next := slices.Clone(lines), slices.Clone(lines), (i+1)%len(lines)
		changed[i] = strings.Replace(lines[i], "1970", "1971", 1)
		swapped[i], swapped[next] = lines[next], lines[i]
		forgeries[fmt.Sprint("change ", i)], forgeries[fmt.Sprint("swap ", i)] = changed, swapped
		forgeries[fmt.Sprint("drop ", i)] = slices.Delete(slices.Clone(lines), i, i+1)
		forgeries[fmt.Sprint("cut at ", i)] = lines[:i]
		forgeries[fmt.Sprint("append after ", i)] = slices.Insert(slices.Clone(lines), i+1, lines[1])
	}
	onlyBySignature := 0
	for name, forged := range forgeries {
		forgedLines, forgedMeta := rechain(t, forged, *meta)
		if verify(forged, meta).OK || verify(forgedLines, meta).OK || verify(forgedLines, forgedMeta).OK {
			t.Errorf("%s passes", name)
		}
		forgedMeta.Signatures = nil
		if verify(forgedLines, forgedMeta).OK {
			onlyBySignature++
		}
	}
	if onlyBySignature < len(forgeries)/2 {
		t.Errorf("only %d of %d forgeries test the signature", onlyBySignature, len(forgeries))
	}
}

func TestChangedSignatureIsCaught(t *testing.T) {
	lines, meta := signedSample(t)
	good, own, other := string(meta.Signatures[0]), testKey(1).PublicKey(), testKey(2).PublicKey()
	neutral := append([]byte{1}, make([]byte, 31)...)
	weak, _ := ssh.NewPublicKey(ed25519.PublicKey(neutral))
	for _, bad := range []string{
		strings.Replace(good, "1970", "1969", 1),
		strings.Replace(good, `"alg":"ed25519"`, `"alg":"none"`, 1),
		strings.Replace(good, `"payloadVersion":1`, `"payloadVersion":2`, 1),
		strings.Replace(good, ssh.FingerprintSHA256(own), ssh.FingerprintSHA256(other), 1),
		strings.NewReplacer(ssh.FingerprintSHA256(own), ssh.FingerprintSHA256(other), keyLine(own), keyLine(other)).Replace(good),
		fmt.Sprintf(`{"alg":"ed25519","key":%q,"keyFingerprint":%q,"sig":%q,"payloadVersion":1}`,
			keyLine(weak), ssh.FingerprintSHA256(weak), base64.StdEncoding.EncodeToString(append(neutral, make([]byte, 32)...))),
		"null", "[]",
	} {
		forged := *meta
		forged.Signatures = []jsontext.Value{meta.Signatures[0], []byte(bad)}
		if verify(lines, &forged).OK {
			t.Errorf("%s passes", bad)
		}
	}
	meta.SessionID = "other"
	if verify(lines, meta).OK {
		t.Error("it passes for another session")
	}
}

func FuzzSignature(f *testing.F) {
	_, meta := signedSample(f)
	f.Add([]byte(meta.Signatures[0]))
	f.Fuzz(func(t *testing.T, raw []byte) {
		if _, err := (&Meta{SessionID: "never signed", Signatures: []jsontext.Value{raw}}).Signers(); err == nil {
			t.Error("it verifies")
		}
	})
}
