package fleet

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"herma/internal/base/statefile"
	"herma/internal/record/store"
)

// pulseFolder holds HOST.json for each machine.
const pulseFolder = "health/"

// SendPulse pushes a host's health, and says how soon the next will follow. That is zero for a single push.
func (r *Remote) SendPulse(ctx context.Context, host string, pulse store.Pulse, every time.Duration) error {
	pulse.Version, pulse.Host, pulse.EverySeconds = store.PulseVersion, host, int(every.Seconds())
	n, _ := r.names() // the push reports the error
	pulse.Formerly = slices.DeleteFunc(n.Names, func(name string) bool { return name == host })
	pulse.Unsent = int(r.unsent.Load())
	data, err := statefile.Encode(pulse)
	if err != nil {
		return err
	}
	return r.backend.putPulse(ctx, host, data)
}

// FetchPulses takes in the health of all hosts. A pulse that cannot be read costs only itself.
func (r *Remote) FetchPulses(ctx context.Context) error {
	if r.IsLink {
		return nil
	}
	encoded, err := r.backend.pulses(ctx)
	var pulses []store.Pulse
	for host, data := range encoded {
		pulse, parseErr := store.ParsePulse(data)
		if parseErr == nil && pulse.Host == host {
			pulses = append(pulses, pulse)
		} else if store.ValidHost(host) {
			err = cmp.Or(err, errors.Join(errors.New("the health of "+host+" cannot be read"), parseErr))
		}
	}
	return cmp.Or(r.importer.Store.NotePulses(pulses, r.importer.Now().UTC()), err)
}

func (b bucket) putPulse(ctx context.Context, host string, data []byte) error {
	return b.folder.Write(ctx, pulseFolder+host+".json", data)
}

func (b bucket) pulses(ctx context.Context) (map[string][]byte, error) {
	names, err := b.folder.List(ctx, pulseFolder)
	pulses := map[string][]byte{}
	for _, name := range names {
		if host, ok := strings.CutSuffix(name, ".json"); ok && store.ValidHost(host) {
			data, readErr := b.folder.Read(ctx, pulseFolder+name, store.MaxPulse)
			if readErr == nil {
				pulses[host] = data
			} else if !errors.Is(readErr, fs.ErrNotExist) {
				err = cmp.Or(err, readErr)
			}
		}
	}
	return pulses, err
}

func (r relayed) putPulse(ctx context.Context, host string, data []byte) error {
	return r.client.PutPulse(ctx, host, data)
}

func (r relayed) pulses(ctx context.Context) (map[string][]byte, error) { return r.client.Pulses(ctx) }
