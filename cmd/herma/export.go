package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"herma/internal/base/fsutil"
	"herma/internal/base/words"
	"herma/internal/record/eventlog"
	"herma/internal/record/scrub"
	"herma/internal/record/store"
	"herma/internal/redact"
	"herma/internal/share/export"
)

type exportOptions struct {
	view
	format, out, endpoint string
	noContent             bool
}

func (a *app) newExport() *cobra.Command {
	var o exportOptions
	cmd := &cobra.Command{
		Use:   "export ID",
		Short: "Write a session as a log, a report, a page, spans or a trajectory",
		Long: `Write a session to standard output, or to --out. A log that does not verify is refused.

  jsonl  the log, byte for byte; --out DIR/ adds meta.json, which holds its signatures
  md     a Markdown report
  html   one page that loads nothing
  otlp   OpenTelemetry GenAI spans, as OTLP JSON; --endpoint sends them
  atif   a trajectory in Harbor's format`,
		Example: `  herma export 22726f --format html --out session.html
  herma export 22726f --out signed/
  herma export 22726f --format otlp --endpoint http://localhost:4318`,
		Args: takes(1, 1, "the id of a session"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !cmd.Flags().Changed("format") {
				o.format = o.impliedFormat()
				isFile := !endsInSeparator(o.out) && !fsutil.IsDir(o.out)
				if ending := strings.ToLower(filepath.Ext(o.out)); isFile && ending != "" && formatOfEnding[ending] == "" {
					a.warn("the ending " + ending + " names no format, so the log is written as JSONL; --format chooses another")
				}
			}
			switch {
			case !slices.Contains([]string{"jsonl", "md", "html", "otlp", "atif"}, o.format):
				return usagef("--format takes jsonl, md, html, otlp or atif, not %q", o.format)
			case o.format != "otlp" && (o.endpoint != "" || o.noContent):
				return usagef("--endpoint and --no-content go with --format otlp")
			case o.format != "jsonl" && endsInSeparator(o.out):
				return usagef("--format %s writes one file: give --out its name", o.format)
			case o.endpoint != "" && o.out != "":
				return usagef("--endpoint and --out do not go together")
			}
			return a.runExport(args[0], &o)
		},
	}
	cmd.Flags().StringVar(&o.format, "format", "jsonl",
		"the `FORMAT`: jsonl, md, html, otlp or atif; --out FILE.md or FILE.html implies it")
	cmd.Flags().StringVarP(&o.out, "out", "o", "", "write to this `PATH`")
	cmd.Flags().StringVar(&o.endpoint, "endpoint", "", "send the spans to this OTLP/HTTP `URL`, with $OTEL_EXPORTER_OTLP_HEADERS")
	cmd.Flags().BoolVar(&o.noContent, "no-content", false, "leave messages, arguments and results out of the spans")
	o.priceFlag(cmd)
	return cmd
}

// impliedFormat is the format when --format is not given.
func (o *exportOptions) impliedFormat() string {
	if o.endpoint != "" {
		return "otlp"
	}
	return cmp.Or(formatOfEnding[strings.ToLower(filepath.Ext(o.out))], "jsonl")
}

var formatOfEnding = map[string]string{
	".md": "md", ".markdown": "md", ".mdown": "md", ".mkd": "md", ".html": "html", ".htm": "html", ".xhtml": "html",
	".jsonl": "jsonl", ".ndjson": "jsonl",
}

func (a *app) runExport(name string, o *exportOptions) error {
	log, err := a.open(name)
	if err != nil {
		return err
	}
	defer log.Close()
	prices, err := o.prices(a.settings())
	if err != nil {
		return err
	}
	redactor, err := a.publishingRedactor()
	if err != nil {
		return err
	}
	found := redact.Counts{}
	session, err := export.Read(a.store, log, prices, func(p eventlog.Payload) { scrub.Payload(p, redactor, found) })
	if err != nil {
		return fmt.Errorf("%s is not exported: %w", name, err)
	}
	var text bytes.Buffer
	switch o.format {
	case "jsonl":
		if len(found) > 0 {
			return fmt.Errorf("%s is not exported: it holds secrets (%s), and taking them out would change its hashes; "+
				"the other formats redact them", name, tally(found))
		}
		return a.exportLog(log, o.out)
	case "md":
		err = session.Markdown(&text, plainText)
	case "html":
		err = session.HTML(&text, plainText)
	case "atif":
		err = session.ATIF(&text)
	default:
		trace := session.Trace(!o.noContent)
		if o.endpoint != "" {
			return a.sendTrace(trace, o.endpoint)
		}
		err = trace.Write(&text)
	}
	if err != nil {
		return fmt.Errorf("%s is not exported: %w", name, err)
	}
	return a.deliver(&text, o.out)
}

func endsInSeparator(path string) bool { return path != "" && os.IsPathSeparator(path[len(path)-1]) }

func (a *app) exportLog(log *store.Log, out string) error {
	if !endsInSeparator(out) && !fsutil.IsDir(out) {
		if len(log.Meta.Signatures) > 0 {
			a.err.say("herma: its signatures are in meta.json, which --out DIR/ writes beside the log")
		}
		return a.deliver(log.Reader(), out)
	}
	if err := os.MkdirAll(out, 0o700); err != nil {
		return err
	}
	if err := a.deliver(log.Reader(), filepath.Join(out, store.LogFile)); err != nil {
		return err
	}
	return a.deliver(bytes.NewReader(log.MetaText()), filepath.Join(out, store.MetaFile))
}

// deliver copies to standard output, or to a file, which is replaced only by a whole one.
func (a *app) deliver(from io.Reader, out string) error {
	if out == "" && a.out.terminal {
		text, err := io.ReadAll(from) // whole, so that no character is cut in two
		_, printErr := passThrough{a.out}.Write(text)
		return cmp.Or(err, printErr)
	}
	if out == "" {
		_, err := io.Copy(a.out.w, from)
		return err
	}
	if info, err := os.Stat(out); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("--out: %s is not a plain file", out)
	}
	err := fsutil.Stream(out, func(file io.Writer) error {
		_, err := io.Copy(file, from)
		return err
	})
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot write %s: %w", out, pathErr.Err) // its own path is that of a temporary file
	}
	return err
}

func (a *app) sendTrace(trace *export.Trace, endpoint string) error {
	collector, err := export.NewCollector(endpoint,
		cmp.Or(a.getenv("OTEL_EXPORTER_OTLP_TRACES_HEADERS"), a.getenv("OTEL_EXPORTER_OTLP_HEADERS")))
	if err != nil {
		return usageError{err}
	}
	if err := collector.Send(interruptible(), trace); err != nil {
		return err
	}
	a.out.line("Sent %s of trace %s.", words.Plural(trace.Len(), "span"), trace.ID())
	return nil
}
