package paperclip

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"herma/internal/hermes/conf"
	"herma/internal/record/ingest"
	"herma/internal/record/secrets"
	"herma/internal/redact"
)

// job is one run.
type job struct {
	*Adapter
	*Request
	*setup
	cwd   string
	flags []string

	redactor *redact.Redactor
	known    secrets.Known
	importer *ingest.Importer
	// claims has, by the path of its lock, what releases each session that this run holds.
	claims map[string]func()

	transcript transcript
	sending    sync.Mutex
	send       func(Message)
	warnings   []string
}

// Execute runs Hermes once. Ending the context cancels the run, which is still booked and recorded.
func (a *Adapter) Execute(ctx context.Context, request *Request, send func(Message)) *Result {
	request.RunID = cmp.Or(request.RunID, rand.Text())
	j := &job{
		Adapter:  a,
		Request:  request,
		send:     send,
		claims:   map[string]func(){},
		importer: &ingest.Importer{Store: a.Store, Now: a.Now},
	}
	defer j.release()
	began := a.Now()
	if code, err := j.prepare(); err != nil {
		return j.refusal(code, err)
	}
	// While Hermes starts, the store learns the run's keys and is read into memory.
	warming, warmed := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	defer background.Wait()
	defer warmed()
	lasting := j.lastingSecrets()
	background.Go(func() {
		if len(lasting) > 0 {
			_ = j.importer.Learn(warming, lasting) // recording tries again, and reports
		}
		_, _ = a.Store.List()
	})

	limited, cancel := context.WithTimeout(ctx, j.config.timeout)
	defer cancel()
	resume, unfinished := j.sessionToResume()
	last, err := j.attempt(limited, resume, !unfinished)
	if err == nil && last.lostSession() && limited.Err() == nil {
		j.say("Hermes cannot resume the session %s, so this run starts afresh.", resume)
		last, err = j.attempt(limited, "", false)
	}
	if ctx.Err() != nil && last == nil {
		return j.cancelled(j.refusal("cancelled", errors.New("the run was cancelled before Hermes started")))
	}
	if err != nil {
		return j.refusal("hermes_start_failed", err)
	}
	last.timedOut = last.Stopped && ctx.Err() == nil
	result := j.conclude(last, began)
	result.ClearSession = !j.config.persist || j.givenSession() != "" && last.session == ""
	if ctx.Err() != nil {
		return j.cancelled(result)
	}
	return result
}

// prepare checks what can be checked before Hermes starts. The code is for Paperclip.
func (j *job) prepare() (code string, err error) {
	if j.setup, err = j.setUp(j.Config); err != nil {
		return "hermes_config_invalid", err
	}
	if j.missing != nil {
		return "hermes_cli_not_found", j.missing
	}
	j.cwd, err = j.workingDirectory(j.Context)
	if err := cmp.Or(err, checkTarget(j.Target), j.approvalsUndone()); err != nil {
		return "hermes_config_invalid", err
	}
	j.cwd = cmp.Or(j.cwd, filepath.Join(j.home.Dir, "workspace")) // never the server's own, which may hold its keys
	if err := os.MkdirAll(j.cwd, 0o700); err != nil {
		return "hermes_config_invalid", fmt.Errorf("cannot use the working directory: %w", err)
	}
	j.env["PWD"] = j.cwd
	for name, value := range j.runVariables() {
		j.env[name] = value
		if value == "" {
			delete(j.env, name)
		}
	}
	j.known, _ = secrets.Of(j.home)
	j.known = slices.Concat(j.known, j.lastingSecrets(), secrets.Known{
		{Name: "PAPERCLIP_API_KEY", Value: j.AuthToken},
		{Name: "PAPERCLIP_RUNTIME_TOOLS_TOKEN", Value: j.env["PAPERCLIP_RUNTIME_TOOLS_TOKEN"]},
	})
	j.redactor = j.known.Redactor(j.Store)
	if j.settingsErr != nil {
		j.warn("Hermes runs on its defaults: %v", j.settingsErr)
	}
	for _, problem := range j.skills(j.Request, j.setup).link(false) {
		j.warn("%s", problem)
	}
	return "", nil
}

// lastingSecrets are the keys in Hermes's environment. Paperclip's tokens are new at every run, so
// they are left to the redactor's shapes where those find them.
func (j *job) lastingSecrets() (found []redact.Secret) {
	// Paperclip says which variables it filled from its secrets, whatever they are called.
	for _, entry := range j.Context.list("paperclipSecrets.manifest") {
		if name := (Object{"entry": entry}).text("entry.envKey"); j.env[name] != "" {
			found = append(found, redact.Secret{Name: name, Value: j.env[name]})
		}
	}
	for name, value := range j.env {
		isToken := name == "PAPERCLIP_API_KEY" || name == "PAPERCLIP_RUNTIME_TOOLS_TOKEN"
		if isToken && !strings.HasPrefix(value, "eyJ") || !strings.HasPrefix(name, "PAPERCLIP_") && redact.SecretName(name) {
			found = append(found, conf.SecretsIn(name, value)...)
		}
	}
	return found
}

func (j *job) tell(message Message) {
	j.sending.Lock()
	defer j.sending.Unlock()
	j.send(message)
}

func (j *job) log(lines ...string) {
	for _, line := range lines {
		j.tell(Message{Log: line})
	}
}

func (j *job) say(format string, args ...any) {
	j.log(textLine(systemMark, fmt.Sprintf(format, args...)))
}

// warn notes a fault that does not fail the run.
func (j *job) warn(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	j.sending.Lock()
	defer j.sending.Unlock()
	if !slices.Contains(j.warnings, text) {
		j.warnings = append(j.warnings, text)
		j.send(Message{Log: textLine(systemMark, "Warning: "+text)})
	}
}
