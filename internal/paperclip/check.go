package paperclip

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/hermes/conf"
	"herma/internal/hermes/plugin"
	"herma/internal/record/secrets"
)

// Test is the outcome of Paperclip's environment test.
type Test struct {
	AdapterType string    `json:"adapterType"`
	Status      string    `json:"status"`
	TestedAt    time.Time `json:"testedAt"`
	Checks      []Check   `json:"checks"`
}

// Check is one of its findings. The level is info, warn or error.
type Check struct {
	Code    string `json:"code"`
	Level   string `json:"level"`
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
}

func (t *Test) add(level, code, message, hint string) {
	t.Checks = append(t.Checks, Check{Code: code, Level: level, Message: message, Hint: hint})
	if level == "error" {
		t.Status = "fail"
	} else if level == "warn" && t.Status == "pass" {
		t.Status = "warn"
	}
}

// test says whether an agent could run. It asks no model anything.
func (a *Adapter) test(ctx context.Context, request *Request) *Test {
	t := &Test{AdapterType: AdapterType, Status: "pass", TestedAt: a.Now().UTC()}
	s, err := a.setUp(request.Config)
	if err == nil {
		_, err = s.workingDirectory(nil)
	}
	if err := cmp.Or(err, checkTarget(request.Target)); err != nil {
		for problem := range strings.SplitSeq(err.Error(), "\n") {
			t.add("error", "hermes_config_invalid", problem, "")
		}
		return t
	}
	t.program(ctx, s)
	t.spelling(request.Config, s.config)
	t.model(s)
	t.approvals(s)
	if len(s.withheld) > 0 {
		t.add("info", "hermes_env_withheld",
			"These secrets of the server are kept from Hermes: "+strings.Join(s.withheld, ", "),
			"Set any that the agent needs in its env.")
	}
	if err := save(a.path("tested.json"), Object{"version": formatVersion}); err != nil {
		t.add("warn", "herma_store", "Runs cannot be recorded: "+err.Error(),
			"Set HERMA_HOME for the server to a folder that it can write to.")
	} else {
		_ = os.Remove(a.path("tested.json"))
		t.add("info", "herma_store", "Runs are recorded in "+a.Store.Dir(), "")
	}
	return t
}

func (t *Test) program(ctx context.Context, s *setup) {
	if s.missing != nil {
		t.add("error", "hermes_cli_not_found", s.missing.Error(), "")
	} else if out, err := s.ask(ctx, "--version"); err != nil {
		known, _ := secrets.Of(s.home)
		t.add("error", "hermes_cli_failed",
			fmt.Sprintf("%s --version ended with %v: %s", s.program, err, known.Masker().Replace(reasonIn(out))), "")
	} else {
		version, _, _ := strings.Cut(plain([]byte(out)), "\n")
		t.add("info", "hermes_version", version, "")
	}
	switch {
	case s.settingsErr != nil:
		t.add("error", "hermes_home", s.settingsErr.Error(), "Until it is mended, Hermes ignores all of it.")
	case !fsutil.Reachable(s.home.Dir):
		t.add("warn", "hermes_home", "There is no Hermes home at "+s.home.Dir,
			"Run 'hermes setup' as the server's user, or set env.HERMES_HOME.")
	default:
		t.add("info", "hermes_home", "The Hermes home is "+s.home.Dir, "")
	}
}

// spelling finds what is ignored although it was meant. Other unknown keys are Paperclip's own.
func (t *Test) spelling(values Object, c *config) {
	bare := func(key string) string {
		return strings.TrimSuffix(strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(key)), "s")
	}
	if _, err := os.Stat(c.instructions); err != nil && filepath.IsAbs(c.instructions) {
		t.add("warn", "hermes_instructions", "The agent would run without its instructions: "+err.Error(), "")
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		for _, f := range fields() {
			if key != f.Key && bare(key) == bare(f.Key) {
				t.add("warn", "hermes_config_ignored", "Nothing reads adapterConfig."+key, "The key is "+f.Key+".")
			}
		}
	}
	if unmatched := parseTemplate(c.template).unmatched; len(unmatched) > 0 {
		t.add("warn", "hermes_template",
			"These tags of promptTemplate have no partner, and stay as text: "+strings.Join(unmatched, " "), "")
	}
}

func (t *Test) model(s *setup) {
	own := modelOf(s.settings)
	if model := cmp.Or(s.config.model, own.Model); model == "" {
		t.add("warn", "hermes_no_model", "Neither the agent nor Hermes's config.yaml names a model",
			"Set model, or run 'hermes model'.")
	} else {
		t.add("info", "hermes_model_configured", "The model is "+model, "")
	}
	provider := s.route.Provider
	if provider == auto {
		provider = cmp.Or(own.Provider, auto)
	}
	if own.Provider != "" && own.Provider != auto && !strings.EqualFold(own.Provider, provider) {
		t.add("warn", "hermes_provider_mismatch",
			fmt.Sprintf("The provider is %s (from %s), while config.yaml has %s", provider, s.route.From, own.Provider),
			"Hermes needs a key or a sign-in for it. To choose another, set provider.")
	} else {
		t.add("info", "hermes_provider", "The provider is "+provider, "")
	}
	found, _ := secrets.Of(s.home)
	inEnv := slices.ContainsFunc(slices.Collect(maps.Keys(s.env)), func(name string) bool {
		return strings.HasSuffix(name, "_API_KEY") && s.env[name] != "" ||
			startsWithAny(name, hermesKeys) && conf.HoldsSecret(name, s.env[name])
	})
	domain, _ := vendor(provider)
	needsKey := domain != "" || provider == auto && own.BaseURL == ""
	if needsKey && len(found) == 0 && !inEnv {
		t.add("warn", "hermes_no_api_keys", "No key or sign-in for a model was found",
			"Put one in the agent's env, or in "+filepath.Join(s.home.Dir, ".env")+".")
	}
}

func (t *Test) approvals(s *setup) {
	unguarded := plugin.Inspect(s.home)
	switch {
	case s.approvalsUndone() != nil:
		t.add("error", "hermes_approvals", s.approvalsUndone().Error(), "")
	case s.config.denyApproval:
		t.add("info", "hermes_approvals", "Approvals: deny. A command that needs a person's approval is refused.",
			"Hermes first waits for approvals.timeout seconds. Unless approvals.mode is manual, it may let a model approve.")
	case unguarded != nil:
		t.add("warn", "hermes_yolo_unguarded",
			"Approvals: yolo, and the herma guard is not in place: "+unguarded.Error()+". Nothing stops a destructive command.",
			"Run 'herma guard install --home "+s.home.Dir+"', or set approvals to deny.")
	default:
		t.add("info", "hermes_approvals", "Approvals: yolo, with the herma guard in place.", "")
	}
}
