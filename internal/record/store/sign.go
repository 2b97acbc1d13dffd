package store

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/crypto/ssh"

	"herma/internal/base/fsutil"
	"herma/internal/base/jsonobj"
	"herma/internal/base/statefile"
	"herma/internal/record/eventlog"
)

// MetaText is meta.json as it was read.
func (l *Log) MetaText() []byte { return l.rawMeta }

// Sign signs a log that verifies, unless the key has done so already, and returns the new verdict.
func (w *Writer) Sign(id string, key ssh.Signer, now time.Time) (verdict eventlog.Verdict, added bool, err error) {
	log, err := w.Open(id)
	if err != nil {
		return verdict, false, err
	}
	defer log.Close()
	verdict = log.Verify()
	if !verdict.OK {
		return verdict, false, fmt.Errorf("it does not verify: %w", verdict.Err())
	}
	for _, signed := range verdict.Signatures {
		if !signed.Rolling && signed.Fingerprint == ssh.FingerprintSHA256(key.PublicKey()) {
			return verdict, false, nil
		}
	}
	if err := log.Meta.Sign(key, now, false); err != nil {
		return verdict, false, err
	}
	if verdict.Signatures, err = log.Meta.Signers(); err != nil {
		return verdict, false, err
	}
	text, err := withSignatures(log.rawMeta, log.Meta.Signatures)
	if err := cmp.Or(err, w.rollBack(id)); err != nil {
		return verdict, false, err
	}
	err = w.changing(func() error { return fsutil.Write(filepath.Join(w.folder(id), MetaFile), text) }, SessionOf(id))
	return verdict, err == nil, err
}

// withSignatures keeps the other members of a meta.json, those unknown to herma too.
func withSignatures(rawMeta []byte, signatures []jsontext.Value) ([]byte, error) {
	text := jsontext.Value("{")
	for _, member := range jsonobj.Parse(bytes.TrimSpace(bytes.TrimPrefix(rawMeta, []byte("\ufeff")))) {
		if member.Name != "signatures" {
			text, _ = jsontext.AppendQuote(text, member.Name)
			text = fmt.Appendf(text, ":%s,", member.Value)
		}
	}
	list, err := statefile.Encode(signatures)
	if err != nil {
		return nil, err
	}
	return statefile.Encode(jsontext.Value(fmt.Appendf(text, `"signatures":%s}`, list)), jsontext.WithIndent("  "))
}
