package plugin

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"herma/internal/base/fsutil"
	"herma/internal/hermes"
	"herma/internal/hermes/conf"
)

// The names of context engines: herma's own, and Hermes's, as the user and as config.yaml call it.
const (
	OwnEngine     = "herma"
	DefaultEngine = "default"
	hermesEngine  = "compressor"
)

// Engine is the context engine that a home's config.yaml chooses.
type Engine struct {
	Name string `json:"engine"`
	// Program is set for an engine of the user's own.
	Program string `json:"program,omitempty"`
	// Key is the setting that chose it, or empty.
	Key string `json:"key"`
	// Served says that herma runs it. Any other is Hermes's own, or another plugin's.
	Served bool `json:"served"`
	// Ignored is a top-level context_engine that the real key overrides.
	Ignored string `json:"ignored,omitempty"`
}

// FindEngine returns the engine that a user's word stands for: herma, default, a path, or a program on the PATH.
func FindEngine(word string) (Engine, error) {
	word = strings.TrimSpace(word)
	switch strings.ToLower(word) {
	case OwnEngine:
		return Engine{Name: OwnEngine, Served: true}, nil
	case DefaultEngine, hermesEngine, "":
		return Engine{Name: DefaultEngine}, nil
	}
	program, err := exec.LookPath(word)
	if err != nil && fsutil.Reachable(word) {
		program, err = exec.LookPath("." + string(filepath.Separator) + word)
	}
	if err == nil {
		program, err = filepath.Abs(program)
	}
	if err != nil {
		return Engine{Name: word},
			fmt.Errorf("the engine %q is neither herma, default, an executable file nor a program on the PATH", word)
	}
	engine := Engine{Name: strings.TrimSuffix(filepath.Base(program), filepath.Ext(program)), Program: program, Served: true}
	if slices.Contains([]string{"", OwnEngine, DefaultEngine, hermesEngine}, strings.ToLower(engine.Name)) {
		return Engine{Name: word}, fmt.Errorf("rename %s: its name is that of another engine", program)
	}
	return engine, nil
}

// EngineOf reads a home's choice. Hermes's real key wins over the top-level one that guides describe.
func EngineOf(home hermes.Home) (Engine, error) {
	config, err := home.Config()
	actual := strings.TrimSpace(config.Get("context.engine").String())
	guide := strings.TrimSpace(config.Get("context_engine").String())
	word := cmp.Or(actual, guide)
	engine, _ := FindEngine(word) // one that is not found may be another plugin's
	if l := readLink(home); l.Engine != "" && l.Engine == word {
		engine = Engine{Program: l.EngineProgram, Served: true}
	}
	if engine.Name != DefaultEngine {
		engine.Name = word // Hermes compares it with the key, letter by letter
	}
	if actual != "" {
		engine.Key = "context.engine"
	} else if guide != "" {
		engine.Key = "context_engine"
	}
	if other, _ := FindEngine(guide); guide != "" && guide != word && other.Name != engine.Name {
		engine.Ignored = guide
	}
	return engine, err
}

// UseEngine sets context.engine, and installs the plugin without switching the guard on.
func UseEngine(home hermes.Home, engine Engine, program, store string) error {
	if !engine.Served {
		return useDefault(home)
	}
	return put(home, program, store, func(l *link, text string) (string, error) {
		// An earlier choice is taken back first, so that one step leads to the file as it was.
		if undone, ok := conf.UndoKey(text, "context", "engine", l.EngineSet); ok {
			text = undone
		}
		edited, set, err := conf.SetKey(text, "context", "engine", engine.Name)
		l.Engine, l.EngineProgram, l.EngineSet = engine.Name, engine.Program, set
		return edited, err
	})
}

func useDefault(home hermes.Home) error {
	l := readLink(home)
	unset := func(text string) (string, error) {
		if undone, ok := conf.UndoKey(text, "context", "engine", l.EngineSet); ok {
			text = undone
		}
		config, err := conf.ParseConfig(text)
		if config.Get("context.engine").IsSet() || config.Get("context_engine").IsSet() {
			text, _, err = conf.SetKey(text, "context", "engine", hermesEngine)
		}
		return text, err
	}
	if l.NoGuard && !l.Tracks {
		_, err := remove(home, unset)
		return err
	}
	data, err := os.ReadFile(home.ConfigPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	text, err := unset(string(data))
	if err != nil {
		return fmt.Errorf("%s: %w", home.ConfigPath(), err)
	}
	if text != string(data) {
		err = fsutil.Edit(home.ConfigPath(), []byte(text))
	}
	l.Engine, l.EngineProgram, l.EngineSet = "", "", conf.Splice{}
	if err != nil || l.Version == 0 {
		return err
	}
	return writeLink(home, l)
}
