package daemon

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"herma/internal/backup"
	"herma/internal/base/serve"
	"herma/internal/hermes"
	"herma/internal/record/follow"
	"herma/internal/record/ingest"
	"herma/internal/record/store"
	"herma/internal/web"
)

func TestAJobThatPanicsStopsNeitherThePageNorTheBackup(t *testing.T) {
	t.Parallel()
	st, home := store.New(t.TempDir()), hermes.At(t.TempDir())
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(os.WriteFile(home.ConfigPath(), []byte("model: large\n"), 0o600))
	crashed, backedUp := make(chan error, 1), make(chan error, 1)
	d := &Daemon{
		Watcher: &follow.Watcher{
			Importer: &ingest.Importer{Store: st, Now: time.Now},
			Homes:    func() ([]hermes.Home, error) { panic("oops") },
		},
		Backups: &Keeper{
			Backups: &backup.Backups{Home: home, Store: st.Dir(), Getenv: func(string) string { return "" }, Now: time.Now},
			Done:    func(_ *backup.Result, err error) { backedUp <- err },
		},
		Crashed: func(err error) { crashed <- err },
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	endpoint, err := serve.Listen(ctx, "127.0.0.1:0", nil)
	must(err)
	served := make(chan error, 1)
	go func() { served <- d.Serve(ctx, endpoint, web.Options{Store: st, Token: "token", Now: time.Now}) }()

	told := (<-crashed).Error()
	must(<-backedUp)
	response, err := http.Get(endpoint.URL + "/api/state?token=token")
	must(err)
	state, err := io.ReadAll(response.Body)
	must(cmp.Or(err, response.Body.Close()))
	if !strings.Contains(told, "oops") || !strings.Contains(string(state), told) {
		t.Errorf("told %q, and the page says %s", told, state)
	}
	stop()
	must(<-served)
}
