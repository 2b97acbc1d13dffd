package proxy

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"herma/internal/guard/rules"
)

// The dialler notes each address and connects to a server on loopback instead.
func TestProxyChecksTheAddressThatItDials(t *testing.T) {
	origin := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
		}
	})
	plain, secure := httptest.NewServer(origin), httptest.NewTLSServer(origin)
	defer plain.Close()
	defer secure.Close()
	for _, c := range []struct {
		url           string
		open, allowed bool
		dialled       string
	}{
		{"http://example.com/", false, true, "93.184.216.34:80"},
		{"https://example.com/", false, true, "93.184.216.34:443"},
		{"http://example.com/?to=http://10.0.0.1/", false, false, "93.184.216.34:80"},
		{"http://both.example.com/", false, false, ""},
		{"https://both.example.com/", false, false, ""},
		{"http://0x7f.1/", false, false, ""},
		{"http://10.0.0.1/", true, true, "10.0.0.1:80"},
		{"http://cloud.example.com/", true, false, ""},
	} {
		var mu sync.Mutex
		var dialled []string
		server := httptest.NewServer(New(Proxy{
			Policy: &rules.Policy{AllowPrivate: c.open}, Refused: func(string, rules.Verdict) {},
			LookUp: func(_ context.Context, _, host string) (found []netip.Addr, _ error) {
				for address := range strings.FieldsSeq(map[string]string{"example.com": "93.184.216.34", "both.example.com": "93.184.216.34 ::ffff:192.168.0.1",
					"cloud.example.com": "169.254.169.254", "10.0.0.1": "10.0.0.1"}[host]) {
					found = append(found, netip.MustParseAddr(address))
				}
				return found, nil
			},
			Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
				mu.Lock()
				defer mu.Unlock()
				dialled = append(dialled, address)
				return new(
					net.Dialer,
				).DialContext(ctx, network, map[bool]*httptest.Server{true: secure, false: plain}[strings.HasSuffix(address, ":443")].Listener.Addr().String())
			},
		}))
		address, _ := url.Parse(server.URL)
		transport := secure.Client().Transport.(*http.Transport).Clone()
		transport.Proxy = http.ProxyURL(address)
		transport.DisableKeepAlives = true
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, c.url, nil)
		status := "Forbidden"
		if response, err := (&http.Client{Transport: transport}).Do(request); err == nil {
			_, _ = io.Copy(io.Discard, response.Body)
			status = http.StatusText(response.StatusCode)
			_ = response.Body.Close()
		} else if !strings.Contains(err.Error(), status) {
			t.Error(err)
		}
		server.Close()
		if (status == "OK") != c.allowed || !c.allowed && status != "Forbidden" ||
			!slices.Equal(dialled, strings.Fields(c.dialled)) {
			t.Errorf("%+v: %s, dialled %v", c, status, dialled)
		}
	}
}
