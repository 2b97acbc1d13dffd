//go:build e2e && linux

package e2e

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"herma/internal/record/eventlog"
	"herma/internal/share/relay"
	"herma/internal/share/relay/relaytest"
	"herma/internal/view/viewtest"
)

const (
	crowd      = 500
	loadEvents = 200
)

// A crowdRun is one live share of events of about 1.3 KB, and the delays that its viewers saw.
type crowdRun struct {
	api    string
	client *http.Client
	lines  []string

	mu     sync.Mutex
	posted []time.Time
	delays []time.Duration
}

func (c *crowdRun) arrived(seq int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.delays = append(c.delays, time.Since(c.posted[seq]))
}

func (c *crowdRun) get(ctx context.Context, route string) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.api+route, nil)
	if err != nil {
		return nil, err
	}
	response, err := c.client.Do(req)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, errors.Join(errors.New(response.Status), response.Body.Close())
	}
	return response.Body, nil
}

func (c *crowdRun) getJSON(ctx context.Context, route string, v any) error {
	body, err := c.get(ctx, route)
	if err != nil {
		return err
	}
	return errors.Join(json.UnmarshalRead(body, v), body.Close())
}

// stream is a viewer as agit's page is: it must get each event, once and in order.
func (c *crowdRun) stream(ctx context.Context, joined func()) error {
	body, err := c.get(ctx, "/stream")
	joined()
	if err != nil {
		return err
	}
	defer body.Close()
	seq, lines := 0, bufio.NewScanner(body)
	for seq < loadEvents && lines.Scan() {
		if data, ok := bytes.CutPrefix(lines.Bytes(), []byte(`data: {"v"`)); ok {
			if string(data) != c.lines[seq][4:] {
				return fmt.Errorf("in the place of event %d came %.80s", seq, data)
			}
			c.arrived(seq)
			seq++
		}
	}
	if seq < loadEvents {
		return fmt.Errorf("the stream ended at event %d: %w", seq, lines.Err())
	}
	return nil
}

// page is a viewer as herma's page is: at each piece of news it asks for the details, and again for
// its last 150 items with the new ones.
func (c *crowdRun) page(ctx context.Context, joined func()) error {
	body, err := c.get(ctx, "/stream?events=none")
	joined()
	if err != nil {
		return err
	}
	defer body.Close()
	news := make(chan struct{}, 1)
	go func() {
		defer close(news)
		for lines := bufio.NewScanner(body); lines.Scan(); {
			if strings.HasPrefix(lines.Text(), "data:") && len(news) == 0 {
				news <- struct{}{}
			}
		}
	}()
	seq := 1 // the start is no item
	for range news {
		var page struct {
			Items []struct {
				Seq int `json:"seq"`
			} `json:"items"`
		}
		err := errors.Join(c.getJSON(ctx, "/view", &struct{}{}),
			c.getJSON(ctx, fmt.Sprint("/view/items?limit=200&offset=", max(0, seq-151)), &page))
		if err != nil {
			return err
		}
		for _, item := range page.Items[min(seq-1, 150):] {
			if item.Seq != seq {
				return fmt.Errorf("in the place of event %d came %d", seq, item.Seq)
			}
			c.arrived(seq)
			seq++
		}
		if seq == loadEvents {
			return nil
		}
	}
	return fmt.Errorf("the news ended at event %d", seq)
}

// The delay and the memory are logged, not judged: run with -v.
func TestFiveHundredViewers(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	w := eventlog.NewWriter(&log, "s", eventlog.Position{})
	payloads := append(
		[]eventlog.Payload{&eventlog.Start{}},
		slices.Repeat([]eventlog.Payload{viewtest.Reply(strings.Repeat("ten bytes ", 100))}, loadEvents-1)...)
	for _, payload := range payloads {
		if err := w.Append(time.Now(), payload); err != nil {
			t.Fatal(err)
		}
	}
	for kind, view := range map[string]func(*crowdRun, context.Context, func()) error{"streams": (*crowdRun).stream, "pages": (*crowdRun).page} {
		t.Run(kind, func(t *testing.T) {
			r := newRig(t, nil)
			server := r.HermaCommand("relay", "--listen", "127.0.0.1:0")
			url := r.Start(server)
			memory := func(field string) string {
				return regexp.MustCompile(field + `:\s+(.*)`).FindStringSubmatch(r.ReadFile(fmt.Sprintf("/proc/%d/status", server.Process.Pid)))[1]
			}
			idle := memory("VmRSS")
			grant, err := relay.Client{URL: url}.Create(t.Context(), relay.Request{})
			r.must(err)
			c := &crowdRun{api: relaytest.API(url + grant.Path), lines: strings.Split(strings.TrimSpace(log.String()), "\n"),
				client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: crowd}}}
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			var joined, viewers sync.WaitGroup
			failures := make([]error, crowd)
			for i := range crowd {
				joined.Add(1)
				viewers.Go(func() { failures[i] = view(c, ctx, joined.Done) })
			}
			joined.Wait()
			began, pace := time.Now(), time.Tick(50*time.Millisecond)
			for _, line := range c.lines {
				<-pace
				c.mu.Lock()
				c.posted = append(c.posted, time.Now())
				c.mu.Unlock()
				status, answer := relaytest.Do(t, "POST", c.api+"/events", grant.WriterToken, `{"events":[`+line+"]}")
				if status != http.StatusOK {
					t.Fatal(answer)
				}
			}
			viewers.Wait()
			r.must(errors.Join(failures...))
			slices.Sort(c.delays)
			at := func(percent int) time.Duration {
				return c.delays[(len(c.delays)-1)*percent/100].Round(time.Millisecond)
			}
			t.Logf("%d deliveries in %.1f s; delay: median %s, 99%% %s, worst %s; relay: %s idle, %s at most",
				len(c.delays), time.Since(began).Seconds(), at(50), at(99), at(100), idle, memory("VmHWM"))
		})
	}
}
