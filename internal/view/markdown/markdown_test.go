package markdown

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/yuin/goldmark/v2/parser"
)

// sketch writes a tree as tag(content), with a link's target or a list's start after the tag.
func sketch(nodes []Node) string {
	var out strings.Builder
	for _, n := range nodes {
		if n.Tag == "" {
			out.WriteString(n.Text)
			continue
		}
		out.WriteString(n.Tag)
		if n.Start != nil {
			out.WriteString(strconv.Itoa(*n.Start))
		}
		if extra := n.Href + n.Align; extra != "" {
			out.WriteString("=" + extra)
		}
		out.WriteString("(" + n.Text + sketch(n.Children) + ")")
	}
	return out.String()
}

var examples = map[string]string{
	" \n":                                "",
	"## Done\r\n\r\n*a* **b**\r\n~~c~~":  "h2(Done)p(em(a) strong(b)\ndel(c))",
	"3. one\n4. `a\\*&amp;`":             `ol3(li(one)li(code(a\*&amp;)))`,
	"- [x] done\n- [ ] open":             "ul(li(☑ done)li(☐ open))",
	"```go\na < b\n\n*c*\n```\n> q\n***": "pre(a < b\n\n*c*)blockquote(p(q))hr()",
	"a|b\n-|-:\n1|`x\\|y`":               "table(tr(th(a)th=right(b))tr(td(1)td=right(code(x|y))))",
	`\*a\* &lt; \&lt; &amp;lt;`:          "p(*a* < &lt; &lt;)",
	"snake_case_name":                    "p(snake_case_name)",

	"lead  \na|b\n-|-\n---":  "p(lead)table(tr(th(a)th(b)))hr()",
	"- [x] a\n\n  b":         "ul(li(p(☑ a)p(b)))",
	"`a\nb`":                 "p(code(a b))",
	"[](./a.md)":             "p(./a.md)",
	"(http://example.com)-a": "p((a=http://example.com(http://example.com))-a)",
	"www.example.com。好":      "p(a=http://www.example.com(www.example.com)。好)",

	"<script>alert(1)</script>":      "p(<script>alert(1)</script>)",
	"a <img src=x onerror=f()> b":    "p(a <img src=x onerror=f()> b)",
	"<!-- hidden -->":                "p(<!-- hidden -->)",
	"[a](HTTPS://example.com/?x&y)":  "p(a=https://example.com/?x&y(a))",
	"see https://example.com/a_b.":   "p(see a=https://example.com/a_b(https://example.com/a_b).)",
	"<me@example.com>":               "p(a=mailto:me@example.com(me@example.com))",
	"![cat](https://example.com/c)":  "p(a=https://example.com/c([image: cat]))",
	"[a](javascript:f())":            "p(a (javascript:f()))",
	"[a](java&#115;cript:f())":       "p(a (javascript:f()))",
	"<javascript:f()>":               "p(javascript:f())",
	"[a](data:text/html,x)":          "p(a (data:text/html,x))",
	"[a](//example.com) [b](http:c)": "p(a (//example.com) b (http:c))",
	"[unused]: /only/a/reference":    "p([unused]: /only/a/reference)",
}

func TestRender(t *testing.T) {
	for source, want := range examples {
		if got := sketch(new(Renderer).Render(source)); got != want {
			t.Errorf("%q\n got %q\nwant %q", source, got, want)
		}
	}
}

// costly makes texts of about n repeats on which the parser or the tree grows faster than the text.
func costly(n int) map[string]string {
	r := strings.Repeat
	return map[string]string{
		"brackets":   r("[", n) + "a" + r("]", n),
		"open links": r("[a](", n),
		"angles":     r("[a](<b", n),
		"emphasis":   r("*a_ ", n),
		"closers":    "a**b" + r("c* ", n),
		"ticks":      r("`a``", n),
		"quotes":     r(">", n) + "a",
		"lists":      r("- ", n) + "a" + r("\n", n),
		"table":      r("a|", n) + "\n" + r("-|", n) + "\n" + r("b\n", n),
		"references": "[a]: http://example.com/" + r("x", n) + "\n\n" + r("[a]\n\n", n),
		"defined":    r("[a]: b\n", n),
	}
}

func TestCostlyTextStaysPlain(t *testing.T) {
	for name, source := range costly(15_000) {
		if nodes := new(Renderer).Render(source); len(nodes) != 1 || nodes[0].Text != source {
			t.Errorf("%s was rendered", name)
		}
	}
}

func TestLongOrdinaryTextIsRendered(t *testing.T) {
	source := strings.Repeat(
		"## Part\n\nSome *words* and `code`.\n\n- a\n  - b\n\n",
		200,
	) + "a|b|c\n-|-|-\n" + strings.Repeat(
		"`one`|two_2|**3**\n",
		300,
	)
	if nodes := new(Renderer).Render(source); len(nodes) != 601 || nodes[600].Tag != "table" {
		t.Errorf("got %d blocks", len(nodes))
	}
}

func TestRendererStopsWhenItsTimeIsSpent(t *testing.T) {
	if got := sketch((&Renderer{spent: maxTime}).Render("*a*")); got != "p(*a*)" {
		t.Errorf("got %s", got)
	}
}

func TestTextStaysPlainIfTheParserPanics(t *testing.T) {
	working := markdownParser
	t.Cleanup(func() { markdownParser = working })
	markdownParser = func() parser.Parser { panic("broken") }
	if got := sketch(new(Renderer).Render("*a*")); got != "p(*a*)" {
		t.Errorf("got %s", got)
	}
}

// BenchmarkCostly times the largest text of each costly shape that is still parsed.
func BenchmarkCostly(b *testing.B) {
	for name := range costly(1) {
		n := 15_000
		for !affordable(costly(n)[name]) {
			n = n * 9 / 10
		}
		source := costly(n)[name]
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				new(Renderer).Render(source)
			}
		})
	}
}

func FuzzRender(f *testing.F) {
	for source := range examples {
		f.Add(source)
	}
	tags := strings.Fields("p h1 h2 h3 h4 h5 h6 pre code em strong del blockquote ul ol li hr a table tr th td")
	safe := regexp.MustCompile(`^(https?://|mailto:)`)
	f.Fuzz(func(t *testing.T, source string) {
		for nodes := new(Renderer).Render(source); len(nodes) > 0; nodes = append(nodes[1:], nodes[0].Children...) {
			if n := nodes[0]; n.Tag != "" && !slices.Contains(tags, n.Tag) || (n.Tag == "a") != safe.MatchString(n.Href) {
				t.Fatalf("%q gives %+v", source, n)
			}
		}
	})
}
