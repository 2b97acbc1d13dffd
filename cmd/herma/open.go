package main

import (
	"cmp"
	"errors"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"

	"herma/internal/base/announce"
	"herma/internal/base/fsutil"
	"herma/internal/base/proctree"
	"herma/internal/settings"
	"herma/internal/web"
)

func (a *app) newOpen() *cobra.Command {
	var newToken, onlyPrint bool
	cmd := &cobra.Command{
		Use:   "open",
		Short: "Open the page, and sign the browser in",
		Long: `Print the address of the page that 'herma up' serves, and on a desktop open it. A browser that has opened it stays
signed in, and may approve, pause and stop. For a phone, set page.url to the address of a tunnel.`,
		Example: "  herma open\n  herma open --new-token",
		Args:    takes(0, 0, ""),
		RunE:    func(*cobra.Command, []string) error { return a.runOpen(newToken, onlyPrint) },
	}
	cmd.Flags().BoolVar(&newToken, "new-token", false, "sign every browser out")
	cmd.Flags().BoolVar(&onlyPrint, "print", false, "start no browser")
	return a.withJSON(cmd)
}

func (a *app) runOpen(newToken, onlyPrint bool) error {
	dir := a.store.Dir()
	if newToken {
		if _, err := web.NewSignInToken(dir); err != nil {
			return err
		}
		a.err.say("Every browser is signed out.")
	}
	switch {
	case announce.IsServed(dir):
	case newToken:
		return a.result(struct{}{}, true, func() { a.err.say("'herma up' is not running, so there is no page to open.") })
	default:
		return errors.New("'herma up' is not running, so there is no page: start it, or run 'herma setup'")
	}
	token, err := web.SignInToken(dir)
	if err != nil {
		return err
	}
	result := struct {
		Address string `json:"address"`
		// Remote is the address for other devices, if page.url is set.
		Remote string `json:"remote,omitempty"`
	}{Address: "http://" + announce.LastHost(dir) + "/?token=" + token}
	if url := a.settings().Page.URL; url != "" {
		result.Remote = url + "/?token=" + token
	}
	return a.result(result, true, func() {
		a.out.say("%s", result.Address)
		if result.Remote != "" {
			a.out.say("%s", result.Remote)
		}
		a.err.say("Whoever has that address can read the record, approve calls and lift limits.")
		if a.out.terminal && !onlyPrint {
			a.browse(result.Address)
		}
	})
}

// browse starts a desktop's browser, if there is one. It goes by a private file, since any account can read a command line.
func (a *app) browse(address string) {
	opener := cmp.Or(map[string]string{"darwin": "open", "windows": "explorer"}[runtime.GOOS], "xdg-open")
	if opener == "xdg-open" && a.getenv("DISPLAY")+a.getenv("WAYLAND_DISPLAY") == "" {
		return
	}
	path := filepath.Join(a.store.Dir(), "open.html")
	err := fsutil.Write(path, []byte(`<!doctype html><meta http-equiv="refresh" content="0; url=`+address+`">`))
	if err == nil {
		err = proctree.Detach(exec.Command(opener, path))
	}
	if err != nil {
		a.warn("no browser was started: " + err.Error())
	}
}

// pageLink is the address of the page for an alert, or empty. It has no token.
func (a *app) pageLink() string {
	if url := settings.Load(a.store.Dir()).Page.URL; url != "" {
		return url + "/"
	}
	if announce.IsServed(a.store.Dir()) {
		return "http://" + announce.LastHost(a.store.Dir()) + "/"
	}
	return ""
}
