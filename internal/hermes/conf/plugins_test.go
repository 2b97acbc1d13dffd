package conf

import (
	"slices"
	"strings"
	"testing"
)

var pluginLayouts = []string{
	"",
	"# only a comment",
	"model: a # keep\n",
	"\ufeffmodel: é\r\n\r\n",
	"plugins:\n",
	"plugins: null\nb: 1\n",
	"plugins: {}\n",
	"{a: 1}",
	"plugins:  # mine\n    disabled: [x]\n",
	"plugins:\n  enabled:\n  disabled: []\n",
	"plugins:\n  enabled: []  # none\n",
	"plugins:\n  enabled: ~\n",
	"plugins:\n  enabled: [a, 'b']\n",
	"plugins:\r\n  enabled:\r\n  # first\r\n  - a\r\n",
	"plugins: {enabled: [a]}\nplugins:\n  enabled:\n    - b\n",
}

func TestEnablePluginCanBeTakenBack(t *testing.T) {
	for _, text := range pluginLayouts {
		edited, splice, err := EnablePlugin(text, "herma")
		config, _ := ParseConfig(edited)
		again, _, _ := EnablePlugin(edited, "herma")
		if err != nil || !slices.Contains(config.EnabledPlugins(), "herma") || again != edited {
			t.Errorf("%q gave %q, %v", text, edited, err)
		}
		if back, err := DisablePlugin("# later\n"+strings.TrimPrefix(edited, "\ufeff"), "herma", splice); err != nil ||
			back != "# later\n"+strings.TrimPrefix(text, "\ufeff") {
			t.Errorf("%q came back as %q, %v", text, back, err)
		}
	}
}

func TestDisablePluginAfterHermesRewroteTheFile(t *testing.T) {
	for text, want := range map[string]string{
		"plugins:\n  enabled:\n  - a\n  - herma\nb: 1\n": "plugins:\n  enabled:\n  - a\nb: 1\n",
		"plugins:\n  enabled: [\"herma\", a]\n":          "plugins:\n  enabled: [a]\n",
	} {
		if got, err := DisablePlugin(text, "herma", Splice{Inserted: "plugins:\n  enabled:\n    - herma\n"}); got != want {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func TestConfigIsReadAsPythonDoes(t *testing.T) {
	config, err := ParseConfig("base: &b {mode: off, x: 1}\napprovals:\n  <<: *b\n  x: 2\n  x: 3\n")
	if err != nil || config.Get("approvals.mode").Bool(true) || config.Get("approvals.x").String() != "3" ||
		config.Get("a.b.c").IsSet() {
		t.Error(err)
	}
}

func FuzzEnablePlugin(f *testing.F) {
	for _, text := range pluginLayouts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		edited, splice, err := EnablePlugin(text, "herma")
		if back, _ := DisablePlugin(edited, "herma", splice); err == nil && edited != text && back != text ||
			err != nil && edited != text {
			t.Errorf("%q gave %q and then %q", text, edited, back)
		}
	})
}
