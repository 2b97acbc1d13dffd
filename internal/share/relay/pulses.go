package relay

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/fsutil"
	"herma/internal/record/store"
)

// maxHosts is how many hosts may keep their health on one relay.
const maxHosts = 1000

// errNoPulses is also what a relay of an earlier release, or agit's, answers.
var errNoPulses = &Refusal{http.StatusNotFound, "a relay that has no token keeps no host's health"}

func (r *Relay) pulsePath(name string) string { return filepath.Join(r.Dir, "health", name) }

func (r *Relay) putPulse(w http.ResponseWriter, req *http.Request) (any, error) {
	if r.Token == "" {
		return nil, errNoPulses
	}
	data, err := readBytes(w, req, store.MaxPulse)
	if err != nil {
		return nil, err
	}
	pulse, err := store.ParsePulse(data)
	if err != nil || pulse.Host != req.PathValue("host") {
		return nil, refuse(http.StatusBadRequest, "that is not the health of this host")
	}
	r.pulsing.Lock()
	defer r.pulsing.Unlock()
	path := r.pulsePath(pulse.Host + ".json")
	if hosts, _ := os.ReadDir(r.pulsePath("")); len(hosts) >= maxHosts && !fsutil.Exists(path) {
		return nil, refuse(http.StatusServiceUnavailable, "the relay is full: it holds the health of %d hosts", maxHosts)
	}
	if err := os.MkdirAll(r.pulsePath(""), 0o700); err != nil {
		return nil, err
	}
	return struct{}{}, fsutil.Write(path, data)
}

func (r *Relay) getPulses(http.ResponseWriter, *http.Request) (any, error) {
	if r.Token == "" {
		return nil, errNoPulses
	}
	entries, err := os.ReadDir(r.pulsePath(""))
	pulses := map[string]jsontext.Value{}
	for _, entry := range entries {
		data := jsontext.Value(fsutil.Head(r.pulsePath(entry.Name()), store.MaxPulse))
		if host, ok := strings.CutSuffix(entry.Name(), ".json"); ok && data.IsValid() {
			pulses[host] = data
		}
	}
	return pulses, fsutil.IgnoreMissing(err)
}

// PutPulse replaces a host's health. It is no error if the relay keeps none.
func (c Client) PutPulse(ctx context.Context, host string, data []byte) error {
	if err := c.call(ctx, http.MethodPut, "/api/health/"+host, data, nil); !IsGone(err) {
		return err
	}
	return nil
}

// Pulses returns the health of each host, undecoded.
func (c Client) Pulses(ctx context.Context) (map[string][]byte, error) {
	var answer map[string]jsontext.Value
	if err := c.call(ctx, http.MethodGet, "/api/health", nil, &answer); err != nil && !IsGone(err) {
		return nil, err
	}
	pulses := map[string][]byte{}
	for host, data := range answer {
		pulses[host] = data
	}
	return pulses, nil
}
