package main

import (
	"github.com/spf13/cobra"

	"herma/internal/ingest"
)

// upSigning is the part of "up" that signs what it records.
type upSigning struct{}

func (s *upSigning) flags(*cobra.Command) {}

func (s *upSigning) attach(*app, *ingest.Importer) error { return nil }

// args repeats the flags for the service of --install.
func (s *upSigning) args() ([]string, error) { return nil, nil }
