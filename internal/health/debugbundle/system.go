package debugbundle

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/base/jsonobj"
	"herma/internal/base/lazy"
	"herma/internal/hermes/running"
	"herma/internal/hermes/statedb"
)

type system struct {
	OS            string   `json:"os"`
	Distribution  string   `json:"distribution"`
	Arch          string   `json:"arch"`
	Herma         string   `json:"herma"`
	Hermes        string   `json:"hermes"`
	InstallMethod string   `json:"installMethod"`
	Python        string   `json:"python"`
	SQLite        string   `json:"sqlite"`
	Extras        []string `json:"extras"`
	// Variables names those that .env sets.
	Variables []string `json:"variables"`
	Problem   string   `json:"problem,omitempty"`
}

var (
	distribution = lazy.Regexp(`(?m)^PRETTY_NAME="?([^"\n]*)`)
	requirement  = lazy.Regexp(`(?m)^Requires-Dist: ([\w.-]+)(?:\[([\w-]+)\])?([^\n]*?)extra == ["']([\w-]+)`)
	variableName = lazy.Regexp(`^[A-Z][A-Z_]*(?:\d{1,3}[A-Z_]*)?$`)
)

func (m *maker) addSystem(ctx context.Context) {
	s := system{OS: runtime.GOOS, Arch: runtime.GOARCH, Hermes: m.install.Version, InstallMethod: m.install.Method}
	if info, ok := debug.ReadBuildInfo(); ok {
		s.Herma = info.Main.Version
	}
	s.Distribution = lazy.FirstGroup(distribution(), fsutil.ReadOrEmpty("/etc/os-release"))
	var err error
	if m.install.Python == "" {
		s.Problem = "Hermes's Python was not found"
	} else if s.Python, s.SQLite, err = m.install.Runtime(ctx); err != nil {
		s.Problem = "Hermes's Python does not start: " + m.problem(err)
	}
	if s.Hermes == "" {
		s.Problem = "Hermes's code was not found, so less of the logs is kept"
	}
	for name, value := range m.Home.Env(m.Getenv).Values {
		if value != "" && variableName().MatchString(name) {
			s.Variables = append(s.Variables, name)
		}
	}
	slices.Sort(s.Variables)
	installed, err := packages(m.install.Packages)
	s.Extras = extras(fsutil.ReadOrEmpty(m.install.Metadata("METADATA")), installed)
	m.add("system.json", encode(s), "OS, Python, SQLite, Hermes "+cmp.Or(s.Hermes, "(not found)")+" and its extras", s.Problem)
	var freeze strings.Builder
	for _, name := range slices.Sorted(maps.Keys(installed)) {
		freeze.WriteString(name + "==" + installed[name] + "\n")
	}
	problem := ""
	if err != nil {
		problem = "Hermes's packages were not found"
	}
	m.add("pip-freeze.txt", freeze.String(), count(len(installed), "package"), problem)
}

func packageName(name string) string {
	return strings.NewReplacer("_", "-", ".", "-").Replace(strings.ToLower(name))
}

// packages reads the versions off the names of folders. Unlike pip freeze, that needs no pip and
// gives no private address.
func packages(dir string) (map[string]string, error) {
	entries, err := os.ReadDir(dir)
	installed := map[string]string{}
	for _, entry := range entries {
		if stem, ok := strings.CutSuffix(entry.Name(), ".dist-info"); ok {
			name, version, _ := strings.Cut(stem, "-")
			installed[packageName(name)] = version
		}
	}
	return installed, err
}

// extras lists those whose packages are all there. One that names other extras is left out.
func extras(metadata string, installed map[string]string) []string {
	whole := map[string]bool{}
	for _, m := range requirement().FindAllStringSubmatch(metadata, -1) {
		name, extra := packageName(m[1]), m[4]
		if sofar, seen := whole[extra]; !strings.Contains(m[3], " and ") { // such as on one platform only
			whole[extra] = (sofar || !seen) && installed[name] != "" && name != "hermes-agent"
		}
	}
	maps.DeleteFunc(whole, func(_ string, ok bool) bool { return !ok })
	return slices.Sorted(maps.Keys(whole))
}

type gateway struct {
	// Running comes from the gateway's lock. State is what it last wrote, which outlives it.
	Running    bool                 `json:"running"`
	State      string               `json:"state"`
	PID        int                  `json:"pid"`
	ExitReason string               `json:"exitReason"`
	Agents     int                  `json:"activeAgents"`
	UpdatedAt  string               `json:"updatedAt"`
	Platforms  map[string]*platform `json:"platforms"`
	Problem    string               `json:"problem,omitempty"`
}

type platform struct {
	State         string    `json:"state"`
	ErrorCode     string    `json:"errorCode"`
	Error         string    `json:"error"`
	UpdatedAt     string    `json:"updatedAt"`
	LastMessageAt time.Time `json:"lastMessageAt,omitzero"`
}

var isoTime = lazy.Regexp(`^\d{4}-\d\d-\d\dT[\d:.+Z-]+$`)

// word keeps a state or a code.
func word(text string) string {
	if text != "" && !identifier().MatchString(text) {
		return omitted
	}
	return text
}

func (m *maker) addGateway(sessions []statedb.Outline) {
	data, err := os.ReadFile(filepath.Join(m.Home.Dir, "gateway_state.json"))
	state := jsonobj.Parse(data)
	g := gateway{
		Running:    running.GatewayUp(m.Home),
		State:      word(state.String("gateway_state")),
		ExitReason: m.message(state.String("exit_reason"), true),
		UpdatedAt:  isoTime().FindString(state.String("updated_at")),
		Platforms:  map[string]*platform{},
	}
	if err == nil && state == nil {
		g.Problem = "gateway_state.json is not valid JSON"
	} else if !os.IsNotExist(err) {
		g.Problem = m.problem(err)
	}
	g.Agents, _ = state.Int("active_agents")
	g.PID, _ = state.Int("pid")
	if g.PID == 0 {
		g.PID, _ = jsonobj.Parse([]byte(fsutil.ReadOrEmpty(filepath.Join(m.Home.Dir, "gateway.pid")))).Int("pid")
	}
	for _, member := range jsonobj.Parse(state.Get("platforms")) {
		o := jsonobj.Parse(member.Value)
		p := &platform{
			State:     word(o.String("state")),
			ErrorCode: word(o.String("error_code")),
			Error:     m.message(o.String("error_message"), true),
			UpdatedAt: isoTime().FindString(o.String("updated_at")),
		}
		if i := slices.IndexFunc(sessions, func(s statedb.Outline) bool { return s.Source == member.Name }); i >= 0 {
			p.LastMessageAt = timeOf(sessions[i].LastAt)
		}
		g.Platforms[m.use(word(member.Name))] = p
	}
	about := "the gateway is not running"
	if g.Running {
		about = "the gateway is running"
	} else if g.State == "running" {
		about += ", though its file says so"
	}
	m.add("gateway-state.json", encode(g), about+"; "+count(len(g.Platforms), "platform"), g.Problem)
}
