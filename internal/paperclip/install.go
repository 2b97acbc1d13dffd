package paperclip

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"

	"herma/integrations"
	"herma/internal/base/fsutil"
	"herma/internal/base/jsonobj"
)

// linkFile is how the package finds herma, and how herma knows its own package.
const linkFile = "herma.json"

// WritePackage writes the JavaScript package, which will run the program. The folder must be new,
// empty, or hold an earlier copy.
func (a *Adapter) WritePackage(dir, program string) error {
	entries, _ := os.ReadDir(dir)
	earlier, _ := os.ReadFile(filepath.Join(dir, linkFile))
	if len(entries) > 0 && jsonobj.Parse(earlier).String("type") != AdapterType {
		return fmt.Errorf("%s holds other files: name a new or empty folder", dir)
	}
	link := description()
	link["version"], link["program"], link["store"] = formatVersion, program, a.Store.Dir()
	own := []integrations.File{{Name: linkFile, Data: []byte(encode(link) + "\n")}}
	for _, file := range append(own, integrations.PaperclipAdapter()...) {
		// Paperclip may run as another user, and nothing here is secret.
		path := filepath.Join(dir, file.Name)
		err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), fsutil.Write(path, file.Data), os.Chmod(path, 0o644))
		if err != nil {
			return err
		}
	}
	return nil
}

// PackageDir is where "install" keeps the package.
func (a *Adapter) PackageDir() string { return a.path("adapter") }

// Server is a running Paperclip. The token is empty where it needs no login.
type Server struct{ URL, Token string }

func apiRoot(url string) string {
	return strings.TrimSuffix(strings.TrimRight(url, "/"), "/api") + "/api"
}

func (s Server) call(ctx context.Context, method, route string, body Object, answer any) error {
	var content io.Reader
	if body != nil {
		content = strings.NewReader(encode(body))
	}
	request, err := http.NewRequestWithContext(ctx, method, apiRoot(s.URL)+"/"+route, content)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if s.Token != "" {
		request.Header.Set("Authorization", "Bearer "+s.Token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return fmt.Errorf("cannot reach Paperclip: %w", err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, 8<<20))
	if response.StatusCode >= http.StatusMultipleChoices {
		text := fmt.Sprintf("%s answered %s: %s", request.URL.Redacted(), response.Status, jsonobj.Parse(data).String("error"))
		return &Refusal{Status: response.StatusCode, text: strings.TrimSuffix(text, ": ")}
	}
	if err = cmp.Or(err, json.Unmarshal(data, answer, jsonobj.Loose)); err != nil {
		return fmt.Errorf("%s did not answer as Paperclip does", request.URL.Redacted())
	}
	return nil
}

// Refusal is an error that Paperclip answered with.
type Refusal struct {
	Status int
	text   string
}

func (r *Refusal) Error() string { return r.text }

// Installed is what a server has as its Hermes adapter.
type Installed struct {
	Source  string `json:"source"` // builtin or external
	Package string `json:"packageName"`
	Paused  bool   `json:"overridePaused"`
}

// Installed asks the server.
func (s Server) Installed(ctx context.Context) (Installed, error) {
	var all []struct {
		Type string `json:"type"`
		Installed
	}
	err := s.call(ctx, http.MethodGet, "adapters", nil, &all)
	for _, adapter := range all {
		if adapter.Type == AdapterType {
			return adapter.Installed, err
		}
	}
	return Installed{}, err
}

// Install makes the package in a folder the server's Hermes adapter.
func (s Server) Install(ctx context.Context, dir string) error {
	var answer Object
	err := s.call(ctx, http.MethodPost, "adapters/install", Object{"packageName": dir, "isLocalPath": true}, &answer)
	if err == nil && answer["requiresRestart"] == true {
		err = s.call(ctx, http.MethodPost, "adapters/"+AdapterType+"/reload", Object{}, &answer)
	}
	if err != nil {
		return err
	}
	now, err := s.Installed(ctx)
	if err == nil && now.Paused {
		err = s.call(ctx, http.MethodPatch, "adapters/"+AdapterType+"/override", Object{"paused": false}, &answer)
	}
	return err
}

// Uninstall brings the built-in adapter back, and reports whether herma's was installed.
func (s Server) Uninstall(ctx context.Context) (bool, error) {
	now, err := s.Installed(ctx)
	if err != nil || now.Source != "external" {
		return false, err
	}
	// A folder that is gone may have been herma's, and is of no use to anybody.
	link, _ := os.ReadFile(filepath.Join(now.Package, linkFile))
	if !filepath.IsAbs(now.Package) || fsutil.Reachable(now.Package) && link == nil {
		return false, fmt.Errorf("the installed Hermes adapter is %s, which is not herma's", now.Package)
	}
	return true, s.call(ctx, http.MethodDelete, "adapters/"+AdapterType, nil, new(Object))
}
