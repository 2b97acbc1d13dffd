package rules

import "testing"

func TestTheAgentIsKeptFromThePage(t *testing.T) {
	p := Policy{
		Home: "/home/ada", Herma: []string{"/home/ada/.local/share/herma"}, AllowPrivate: true,
		Page: func() []string { return []string{"127.0.0.1:7716", "https://box.example.org"} },
	}
	for command, want := range map[string]Level{
		"curl -X POST http://localhost:7716/api/actions/resume": Block,
		"wget -qO- 127.1:7716":                       Block,
		"curl http://localhost:7716/100%":            Block,
		"curl http:/localhost:7716/":                 Block,
		"curl 'http://[::1]:7716/'":                  Block,
		"curl https://BOX.example.org:443/api/state": Block,
		`python3 -c "import requests; requests.get('http://0.0.0.0:7716/api/state')"`: Block,
		"cat ~/.local/share/herma/page.token":                                         Block,
		"cat ~/.local/share/herma/page.json":                                          Block,
		"herma open --print":                                                          Block,
		"herma config get notify":                                                     Block,
		"herma setup --remove --yes":                                                  Block,
		"curl http://localhost:3000/":                                                 Allow,
		"curl https://box.example.org:8443/":                                          Allow,
		"curl https://example.org:7716/":                                              Allow,
	} {
		if got := p.Command(command, "/home/ada/work"); got.Level != want {
			t.Errorf("%s: %s, want %s", command, got.Level, want)
		}
	}
	if got := p.Tool("browser_navigate", []byte(`{"url": "http://localhost:7716/#/approvals"}`), ""); got.Level != Block {
		t.Errorf("the browser: %s", got.Level)
	}
}
