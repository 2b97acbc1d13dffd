package relay

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/base/statefile"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
)

// BundleTTL is how long a debug bundle's link works.
const BundleTTL = 14 * 24 * time.Hour

const bundleVersion = 1

// A bundle is a debug bundle on the relay: ID.tar.gz, which the relay only hands out, and this as ID.json.
type bundle struct {
	Version   int           `json:"version"`
	ExpiresAt time.Time     `json:"expiresAt"`
	Writer    eventlog.Hash `json:"writer"`
}

var errNoBundle = &Refusal{http.StatusNotFound, "there is no such bundle: it may have expired or been revoked"}

func (r *Relay) bundlePath(name string) string { return filepath.Join(r.Dir, "bundles", name) }

// loadBundles also deletes what an upload that was cut off has left.
func (r *Relay) loadBundles() {
	entries, _ := os.ReadDir(r.bundlePath(""))
	for _, entry := range entries {
		id, _, _ := strings.Cut(entry.Name(), ".")
		var b bundle
		err := statefile.Load(r.bundlePath(id+".json"), &b, &b.Version, bundleVersion)
		switch {
		case errors.Is(err, os.ErrNotExist):
			_ = os.Remove(r.bundlePath(entry.Name()))
		case err == nil && b.Version == bundleVersion:
			r.bundles[id] = b
		case entry.Name() == id+".json":
			r.Problems = append(r.Problems, fmt.Errorf("%s is damaged, or from a newer herma", r.bundlePath(entry.Name())))
		}
	}
}

func (r *Relay) expireBundles() {
	r.bundling.Lock()
	defer r.bundling.Unlock()
	for id, b := range r.bundles {
		if !r.Now().Before(b.ExpiresAt) {
			_ = r.removeBundle(id) // the next start tries again
		}
	}
}

func (r *Relay) removeBundle(id string) error {
	delete(r.bundles, id)
	return errors.Join(os.Remove(r.bundlePath(id+".json")), os.Remove(r.bundlePath(id+".tar.gz")))
}

func (r *Relay) postBundle(w http.ResponseWriter, req *http.Request) (any, error) {
	done, err := r.awaitTurn(req)
	if err != nil {
		return nil, err
	}
	defer done()
	data, err := readBytes(w, req, MaxPush)
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(data, []byte("\x1f\x8b")) {
		return nil, refuse(http.StatusBadRequest, "that is no debug bundle")
	}
	// 100 random bits keep the link short and unguessable.
	grant := Grant{ShareID: strings.ToLower(rand.Text()[:20]), WriterToken: rand.Text(), TTLMs: BundleTTL.Milliseconds()}
	grant.Path = "/d/" + grant.ShareID
	return grant, r.addBundle(grant, data)
}

func (r *Relay) addBundle(grant Grant, data []byte) error {
	r.bundling.Lock()
	defer r.bundling.Unlock()
	if len(r.bundles) >= r.Limits.perHost() {
		return refuse(http.StatusServiceUnavailable, "the relay is full: it holds %d bundles", len(r.bundles))
	}
	b := bundle{Version: bundleVersion, ExpiresAt: r.Now().Add(BundleTTL).UTC(), Writer: eventlog.Sum([]byte(grant.WriterToken))}
	err := cmp.Or(os.MkdirAll(r.bundlePath(""), 0o700), fsutil.Write(r.bundlePath(grant.ShareID+".tar.gz"), data))
	if err == nil {
		err = statefile.Save(r.bundlePath(grant.ShareID+".json"), b)
	}
	r.bundles[grant.ShareID] = b
	if err != nil {
		_ = r.removeBundle(grant.ShareID)
	}
	return err
}

func (r *Relay) getBundle(w http.ResponseWriter, req *http.Request) (any, error) {
	id := req.PathValue("bundle")
	r.bundling.Lock()
	b, found := r.bundles[id]
	r.bundling.Unlock()
	if !found || !r.Now().Before(b.ExpiresAt) {
		return nil, errNoBundle
	}
	file, err := os.Open(r.bundlePath(id + ".tar.gz"))
	if err != nil {
		return nil, errNoBundle
	}
	defer file.Close()
	w.Header().Set("Content-Type", "application/gzip")
	w.Header().Set("Content-Disposition", `attachment; filename="debug-`+id+`.tar.gz"`)
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(10 * time.Minute))
	http.ServeContent(w, req, "", time.Time{}, file)
	return nil, nil
}

func (r *Relay) deleteBundle(_ http.ResponseWriter, req *http.Request) (any, error) {
	r.bundling.Lock()
	defer r.bundling.Unlock()
	b, found := r.bundles[req.PathValue("bundle")]
	if !found {
		return nil, errNoBundle
	}
	if !hasToken(req, b.Writer) {
		return nil, errNotWriter
	}
	return map[string]bool{"revoked": true}, r.removeBundle(req.PathValue("bundle"))
}

// PostBundle uploads a debug bundle.
func (c Client) PostBundle(ctx context.Context, data []byte) (grant Grant, err error) {
	err = c.call(ctx, http.MethodPost, "/api/bundles", data, &grant)
	if IsGone(err) || err == nil && !store.ValidID(grant.ShareID) {
		err = fmt.Errorf("%s takes no bundles: it is not a herma relay", c.URL)
	}
	return grant, err
}

// RevokeBundle deletes one, with the token that came with its link. One that is gone already is no error.
func (c Client) RevokeBundle(ctx context.Context, id string) error {
	if err := c.call(ctx, http.MethodDelete, "/api/bundles/"+id, nil, nil); !IsGone(err) {
		return err
	}
	return nil
}
