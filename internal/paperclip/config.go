package paperclip

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"herma/internal/hermes/conf"
)

// config is an agent's adapterConfig, checked. fields.go describes the keys.
type config struct {
	model, provider, command, cwd       string
	toolsets, template, apiURL          string
	instructions                        string
	maxTurns                            int
	timeout, grace                      time.Duration
	persist, quiet, verbose             bool
	worktree, checkpoints, denyApproval bool
	extraArgs                           []string
	env                                 map[string]string
}

// reader reads keys, and gathers what is wrong with them. Null and "" count as not set, because
// that is how a form saves an empty field.
type reader struct {
	values   Object
	problems []error
}

func (r *reader) problemf(format string, args ...any) {
	r.problems = append(r.problems, fmt.Errorf(format, args...))
}

func (r *reader) refuse(key, want string) {
	r.problemf("adapterConfig.%s must be %s, not %.80s", key, want, encode(r.values[key]))
}

func (r *reader) text(key string) string {
	text, ok := r.values[key].(string)
	if !ok && r.values[key] != nil || strings.ContainsRune(text, 0) {
		r.refuse(key, "text")
	}
	return text
}

// word is text that becomes the value of a flag.
func (r *reader) word(key string) string {
	text := strings.TrimSpace(r.text(key))
	if strings.HasPrefix(text, "-") {
		r.refuse(key, "a name")
	}
	return text
}

// scalar spells a value as text, since a form may save a number or a switch either way.
func scalar(value any) (text string, ok bool) {
	switch v := value.(type) {
	case nil:
		return "", true
	case string, bool:
		return fmt.Sprint(v), true
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64), true
	}
	return "", false
}

func (r *reader) number(key string, whole bool) float64 {
	const most = 1e9
	text, ok := scalar(r.values[key])
	n, err := strconv.ParseFloat(cmp.Or(strings.TrimSpace(text), "0"), 64)
	if valid := ok && err == nil && n >= 0 && n <= most; whole && (!valid || n != math.Trunc(n)) {
		r.refuse(key, "a whole number, 0 or more")
	} else if !valid {
		r.refuse(key, "a number of seconds, 0 or more")
	}
	return n
}

func (r *reader) seconds(key string, byDefault float64) time.Duration {
	return time.Duration(cmp.Or(r.number(key, false), byDefault) * float64(time.Second))
}

func (r *reader) toggle(key string, byDefault bool) bool {
	text, ok := scalar(r.values[key])
	if !ok || text != "" && !conf.IsTrue(text) && !conf.IsFalse(text) {
		r.refuse(key, "true or false")
	}
	return conf.IsTrue(text) || byDefault && text == ""
}

// list reads a list of text, or text whose items split separates.
func (r *reader) list(key string, split func(string) []string) (items []string) {
	if text, ok := r.values[key].(string); ok {
		return split(text)
	}
	values, ok := r.values[key].([]any)
	for _, value := range values {
		item, isText := value.(string)
		items = append(items, item)
		ok = ok && isText && !strings.ContainsRune(item, 0)
	}
	if !ok && r.values[key] != nil {
		r.refuse(key, "a list of text")
	}
	return items
}

func (r *reader) names(key string) string {
	names := r.list(key, func(text string) []string { return strings.Split(text, ",") })
	for i := range names {
		names[i] = strings.TrimSpace(names[i])
		if strings.HasPrefix(names[i], "-") {
			r.refuse(key, "a list of names")
		}
	}
	return strings.Join(slices.DeleteFunc(names, func(name string) bool { return name == "" }), ",")
}

// env never quotes a value: it may be a key.
func (r *reader) env() map[string]string {
	env := map[string]string{}
	values := r.values.object("env")
	if values == nil && r.values["env"] != nil && r.values["env"] != "" {
		r.problemf("adapterConfig.env must be an object of names and values")
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := values[name]
		if stored, ok := value.(map[string]any); ok && stored["type"] == "plain" {
			value = stored["value"]
		}
		text, ok := scalar(value)
		switch {
		case name == "" || strings.ContainsAny(name, "=\x00"):
			r.problemf("adapterConfig.env has the name %.40q, which no variable can have", strings.SplitAfter(name, "=")[0])
		case !ok || strings.ContainsRune(text, 0) || len(name)+len(text) > maxArgument():
			r.problemf("adapterConfig.env.%s must be text of at most %d bytes, or a secret that Paperclip has resolved",
				name, maxArgument())
		case value != nil:
			env[name] = text
		}
	}
	return env
}

func readConfig(values Object) (*config, error) {
	r := &reader{values: values}
	c := &config{
		model: r.word("model"), provider: r.word("provider"),
		command:  cmp.Or(strings.TrimSpace(r.text("hermesCommand")), strings.TrimSpace(r.text("command")), "hermes"),
		cwd:      cmp.Or(r.text("cwd"), r.text("workspaceDir")),
		toolsets: cmp.Or(r.names("toolsets"), r.names("enabledToolsets")),
		template: r.text("promptTemplate"), apiURL: r.text("paperclipApiUrl"), instructions: r.text("instructionsFilePath"),
		timeout: r.seconds("timeoutSec", defaultTimeoutSec), grace: r.seconds("graceSec", defaultGraceSec),
		persist: r.toggle("persistSession", true), quiet: r.toggle("quiet", true), verbose: r.toggle("verbose", false),
		worktree: r.toggle("worktreeMode", false), checkpoints: r.toggle("checkpoints", false),
		extraArgs: r.list("extraArgs", strings.Fields), env: r.env(),
	}
	if effort := r.word("effort"); effort != "" && !strings.Contains(strings.Join(c.extraArgs, " "), "--reasoning") {
		c.extraArgs = append(c.extraArgs, "--reasoning-effort", effort)
	}
	if strings.EqualFold(c.model, auto) { // the built-in adapter's word for none
		c.model = ""
	}
	// Paperclip's form fills in maxTurnsPerRun by itself, so it must not hide a lower maxIterations.
	for _, key := range []string{"maxIterations", "maxTurnsPerRun"} {
		if n := int(r.number(key, true)); n > 0 && (c.maxTurns == 0 || n < c.maxTurns) {
			c.maxTurns = n
		}
	}
	approvals := cmp.Or(strings.ToLower(strings.TrimSpace(r.text("approvals"))), "yolo")
	c.denyApproval = approvals == "deny"
	if !c.denyApproval && approvals != "yolo" {
		r.refuse("approvals", `"yolo" or "deny"`)
	}
	r.checkExtraArgs(c)
	return c, errors.Join(r.problems...)
}

// checkExtraArgs refuses the flags that would undo what the adapter decides.
func (r *reader) checkExtraArgs(c *config) {
	for _, arg := range c.extraArgs {
		flag, _, _ := strings.Cut(arg, "=")
		// Hermes takes any start of a long flag, and a value joined to a short one.
		is := func(name string) bool {
			return len(name) > 2 && len(flag) > 2 && strings.HasPrefix(name, flag) ||
				len(name) == 2 && strings.HasPrefix(flag, name)
		}
		if slices.ContainsFunc([]string{"-q", "--query-file", "-z", "-r", "--resume", "-c", "--continue"}, is) {
			r.problemf("adapterConfig.extraArgs may not hold %s: the adapter chooses the prompt and the session", flag)
		} else if c.denyApproval && is("--yolo") {
			r.problemf(`adapterConfig.extraArgs holds %s, which would undo approvals: "deny"`, flag)
		}
	}
}
