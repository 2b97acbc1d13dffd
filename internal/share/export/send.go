package export

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"herma/internal/base/jobs"
	"herma/internal/base/jsonobj"
	"herma/internal/base/words"
)

// A request stays well below the 4 MB at which collectors commonly refuse one.
const (
	batchSpans = 512
	batchBytes = 1 << 20
	attempts   = 4
	maxWait    = 30 * time.Second
)

// busyStatuses are the answers after which OTLP allows a retry.
var busyStatuses = []int{
	http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
}

// Collector is a receiver of OTLP over HTTP.
type Collector struct {
	address *url.URL
	headers http.Header
}

// NewCollector takes a URL, which gets /v1/traces if it has no path, and headers in the form of
// OTEL_EXPORTER_OTLP_HEADERS. Its errors quote neither, for both may hold a key.
func NewCollector(endpoint, headers string) (*Collector, error) {
	address, err := url.Parse(endpoint)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" {
		return nil, errors.New("the endpoint must be an http or https URL, such as http://localhost:4318")
	}
	if address.Path == "" || address.Path == "/" {
		address.Path = "/v1/traces"
	}
	c := &Collector{address, http.Header{}}
	for pair := range strings.SplitSeq(headers, ",") {
		name, value, found := strings.Cut(pair, "=")
		if value, err := url.PathUnescape(strings.TrimSpace(value)); found && err == nil {
			c.headers.Add(strings.TrimSpace(name), value)
		} else if strings.TrimSpace(pair) != "" {
			return nil, errors.New("OTEL_EXPORTER_OTLP_HEADERS must have the form name=value,name=value")
		}
	}
	c.headers.Set("Content-Type", "application/json")
	return c, nil
}

// Send posts the trace in batches.
func (c *Collector) Send(ctx context.Context, t *Trace) error {
	for sent := 0; sent < len(t.spans); {
		end, size := sent+1, t.spans[sent].size
		for ; end < len(t.spans) && end-sent < batchSpans && size+t.spans[end].size <= batchBytes; end++ {
			size += t.spans[end].size
		}
		var body bytes.Buffer
		err := t.write(&body, t.spans[sent:end])
		if err == nil {
			err = c.post(ctx, body.Bytes())
		}
		if err != nil {
			return fmt.Errorf("%s took %d of %d spans, and then: %w", c.address.Host, sent, len(t.spans), err)
		}
		sent = end
	}
	return nil
}

// post sends one batch, and retries while the collector is busy.
func (c *Collector) post(ctx context.Context, body []byte) error {
	// A redirect would take the session somewhere that the user did not name.
	client := http.Client{
		Timeout:       time.Minute,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	for attempt := 1; ; attempt++ {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.address.String(), bytes.NewReader(body))
		if err != nil {
			return err
		}
		request.Header = c.headers.Clone()
		response, err := client.Do(request)
		if err != nil {
			return errors.Unwrap(err) // without the URL
		}
		answer, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10))
		_ = response.Body.Close()
		if !slices.Contains(busyStatuses, response.StatusCode) || attempt == attempts {
			return checkResponse(response, answer)
		}
		wait := time.Second << (attempt - 1)
		if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16); err == nil {
			wait = min(time.Duration(seconds)*time.Second, maxWait)
		}
		if err := jobs.Sleep(ctx, wait); err != nil {
			return err
		}
	}
}

// checkResponse turns a collector's refusal, whole or in part, into an error.
func checkResponse(response *http.Response, answer []byte) error {
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %s", words.Clip(response.Status+" "+string(answer), 300))
	}
	partial := jsonobj.Parse(jsonobj.Parse(answer).Get("partialSuccess"))
	if rejected := strings.Trim(string(partial.Get("rejectedSpans")), `"`); rejected != "" && rejected != "0" {
		return fmt.Errorf("it rejected %s: %s", rejected, words.Clip(partial.String("errorMessage"), 300))
	}
	return nil
}
