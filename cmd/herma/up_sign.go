package main

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/crypto/ssh"

	"herma/internal/record/ingest"
	"herma/internal/record/keys"
)

// upSigning is the part of "up" that signs what it records.
type upSigning struct {
	sign bool
	key  string
}

func (s *upSigning) flags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&s.sign, "sign", false, "sign each session as it is recorded; --key implies it")
	keyFlag(cmd, &s.key)
}

func (s *upSigning) attach(a *app, importer *ingest.Importer) (err error) {
	if !s.sign && s.key == "" {
		return nil
	}
	importer.Key, err = a.signingKey(s.key)
	if err == nil {
		a.err.say("Signing with %s.", ssh.FingerprintSHA256(importer.Key.PublicKey()))
	}
	return err
}

// args repeats the flags for the service of --install, which has neither a terminal nor an agent.
func (s *upSigning) args() ([]string, error) {
	if s.key == "" && s.sign {
		return nil, usagef("a service signs only with a key file that has no passphrase: name one with --key")
	}
	if s.key == "" {
		return nil, nil
	}
	file, err := filepath.Abs(s.key)
	if err != nil {
		return nil, err
	}
	locked := func(string) (string, error) { return "", errors.New("it has a passphrase") }
	if _, err := (keys.Source{File: file, Passphrase: locked}).Open(); err != nil {
		return nil, fmt.Errorf("a service cannot sign with %w", err)
	}
	return []string{"--sign", "--key", file}, nil
}
