package settings

import (
	"net/url"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Page is about the page of "herma up".
type Page struct {
	// URL is where other devices reach the page, as through a tunnel, or empty. It has no slash at its end.
	URL string
}

func (f file) page(n *yaml.Node, p *Page) []error {
	return split(f.fields(n, []field{{"url", into(&p.URL, f.origin)}}))
}

func (f file) origin(n *yaml.Node) (string, error) {
	text := strings.TrimSuffix(strings.TrimSpace(n.Value), "/")
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" ||
		!strings.EqualFold(text, u.Scheme+"://"+u.Host) {
		return "", f.errorf(n, "expected an address without a path, such as https://box.example.org")
	}
	return text, nil
}
