package relay

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/stall"
	"herma/internal/record/store"
)

// TokenVariable holds a relay's token, for the relay and for those who create shares on it.
const TokenVariable = "HERMA_RELAY_TOKEN"

// Token reads it, without the line end that a saved file may have left.
func Token(getenv func(string) string) string { return strings.TrimSpace(getenv(TokenVariable)) }

const (
	// maxAnswer bounds every answer but a log or a stream.
	maxAnswer = 64 << 20
	// callTime is as long as a relay waits for a request's body, and then some.
	callTime = 3 * time.Minute
)

// Client talks to one relay, herma's or agit's. It trusts nothing that the relay says.
type Client struct {
	URL   string // without a closing slash
	Token string
}

// Locate reads the address of a relay, or a link to a share on one. For the former the id is empty.
func Locate(address string) (relay Client, shareID string, err error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil {
		return relay, "", errors.New("a relay's address has the form https://HOST:PORT, with no user or password")
	}
	path := strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/events.jsonl")
	for _, mark := range []string{"/s/", "/api/shares/"} {
		if i := strings.LastIndex(path, mark); i >= 0 {
			path, shareID = path[:i], path[i+len(mark):]
			if !store.ValidID(shareID) {
				return relay, "", errors.New("the link does not end in the id of a share")
			}
			break
		}
	}
	return Client{URL: (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: path}).String()}, shareID, nil
}

// IsGone reports whether the error says that the relay has no such share, or no such route.
func IsGone(err error) bool { return statusOf(err) == http.StatusNotFound }

// IsFinal reports whether the relay said no in a way that asking again will not change.
func IsFinal(err error) bool { return statusOf(err) >= 300 && statusOf(err) < 500 }

// IsFull reports whether the relay has no room for another share.
func IsFull(err error) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && strings.HasPrefix(refusal.Reason, fullPrefix)
}

// IsUnauthorized reports whether the relay refused the token, which it will do for every other share too.
func IsUnauthorized(err error) bool { return statusOf(err) == http.StatusUnauthorized }

func statusOf(err error) int {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Status
	}
	return 0
}

// transport gives up on a relay that falls silent, which a download of any length needs.
var transport = sync.OnceValue(func() *http.Transport {
	t := &http.Transport{Proxy: http.ProxyFromEnvironment}
	stall.Limit(t, callTime)
	return t
})

// open returns a successful response, whose body the caller closes.
func (c Client) open(ctx context.Context, method, path string, body []byte, header http.Header) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.URL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	maps.Copy(req.Header, header)
	if c.Token != "" {
		req.Header.Set("Authorization", "Bearer "+c.Token)
	}
	// herma connects only where the user points it.
	client := http.Client{
		Transport:     transport(),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok { // its text holds the share's id
		return nil, fmt.Errorf("cannot reach the relay %s: %w", c.URL, failure.Err)
	}
	if err != nil || response.StatusCode < 300 {
		return response, err
	}
	defer response.Body.Close()
	refusal := &Refusal{Status: response.StatusCode}
	_ = json.UnmarshalRead(io.LimitReader(response.Body, 4096), refusal) // a proxy answers in its own way
	refusal.Reason = cmp.Or(refusal.Reason, response.Status)
	return nil, fmt.Errorf("the relay %s says: %w", c.URL, refusal)
}

// call sends a request, which is encoded unless it is bytes or nil, and decodes any answer that is wanted.
func (c Client) call(ctx context.Context, method, path string, request, answer any) (err error) {
	body, encoded := request.([]byte)
	if !encoded && request != nil {
		if body, err = json.Marshal(request, jsontext.AllowInvalidUTF8(true)); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	response, err := c.open(ctx, method, path, body, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err == nil && answer != nil {
		err = json.Unmarshal(data, answer)
	}
	if err != nil {
		return fmt.Errorf("%s does not answer as a relay does: %w", c.URL, err)
	}
	return nil
}

// Create makes a share.
func (c Client) Create(ctx context.Context, request Request) (grant Grant, err error) {
	err = c.call(ctx, http.MethodPost, "/api/shares", request, &grant)
	if err == nil && !store.ValidID(grant.ShareID) {
		err = fmt.Errorf("%s does not answer as a relay does: it named no usable share", c.URL)
	}
	return grant, err
}

// Pushed lists what machines have pushed.
func (c Client) Pushed(ctx context.Context) (pushed []Pushed, err error) {
	err = c.call(ctx, http.MethodGet, "/api/pushed", nil, &pushed)
	return pushed, err
}

// Label returns what came beside a share's log, or nil if nothing did.
func (c Client) Label(ctx context.Context, shareID string) (*store.Label, error) {
	label := new(store.Label)
	if err := c.call(ctx, http.MethodGet, "/api/shares/"+shareID+"/label", nil, label); IsGone(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return label, nil
}

// Download starts to read a share's log at an offset. It returns the offset that the relay chose,
// which is 0 if it cannot skip.
func (c Client) Download(ctx context.Context, shareID string, from int64) (io.ReadCloser, int64, error) {
	header := http.Header{}
	if from > 0 {
		header.Set("Range", fmt.Sprintf("bytes=%d-", from))
	}
	response, err := c.open(ctx, http.MethodGet, "/api/shares/"+shareID+"/"+store.LogFile, nil, header)
	switch {
	case from > 0 && statusOf(err) == http.StatusRequestedRangeNotSatisfiable:
		return c.Download(ctx, shareID, 0)
	case err != nil:
		return nil, 0, err
	case response.StatusCode != http.StatusPartialContent:
		from = 0
	}
	return response.Body, from, nil
}
