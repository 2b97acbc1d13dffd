package debugbundle

import (
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"herma/internal/base/lazy"
	"herma/internal/hermes/conf"
)

var (
	// naming matches the settings whose values name a model or a part of Hermes.
	naming = lazy.Regexp(
		`(?:^|[._])(?:model|models|provider|backend|engine|mode|toolsets?)$|^model\.default$|^plugins\.(?:en|` +
			`dis)abled$|^platform_toolsets\.`,
	)
	// harmless matches a switch, a reference to a variable, and the absence of a value.
	harmless   = lazy.Regexp(`^(?i:true|false|yes|no|on|off|null|~|)$|^\$\{(?:env:)?[A-Z][A-Z0-9_]*\}$`)
	configured = lazy.Regexp(`^-?\d{1,7}(?:\.\d{1,4})?$`)
	longNumber = lazy.Regexp(`^-?\d{4,}$`)
	// amount matches the name of a setting that measures something.
	amount = lazy.Regexp(
		`(?i)(?:^|[_-])(?:max|min|limit|timeout|port|tokens|size|length|window|ms|seconds|minutes|hours|days|` +
			`chars|bytes|[kmg]b|` +
			`interval|ttl|budget|threshold|version|count|width|height|rate|delay|memory|disk)(?:$|[_-])`,
	)
	brokenLine = lazy.Regexp(`^([ \t]*(?:- +)*)(?:([\w.-]+)(:(?:[ \t]+|$)))?(["'\[{|>]*)(.*?)(["'\]}]*)[ \t]*$`)
)

// config returns the settings without comments, and with the values that are known to be safe.
func (s *allowlist) config(text string) (kept, problem string) {
	var root yaml.Node
	if _, err := conf.ParseConfig(text); err != nil {
		return s.brokenConfig(text), "it does not parse: " + err.Error()
	}
	if yaml.Unmarshal([]byte(text), &root) != nil || len(root.Content) == 0 {
		return "", ""
	}
	s.node(&root, nil, map[*yaml.Node]string{})
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(&root); err != nil {
		return s.brokenConfig(text), ""
	}
	return out.String(), ""
}

func (s *allowlist) node(n *yaml.Node, path []string, anchors map[*yaml.Node]string) {
	n.HeadComment, n.LineComment, n.FootComment, n.Tag, n.Style = "", "", "", "", n.Style&^yaml.TaggedStyle
	if n.Anchor != "" {
		anchors[n] = fmt.Sprint("a", len(anchors)+1)
		n.Anchor = anchors[n]
	}
	switch n.Kind {
	case yaml.AliasNode:
		n.Value = anchors[n.Alias]
	case yaml.ScalarNode:
		if kept := s.setting(path, n.Value); kept != n.Value {
			n.Value, n.Style = kept, 0
		}
	case yaml.MappingNode:
		for i := 0; i+1 < len(n.Content); i += 2 {
			name := n.Content[i].Value
			n.Content[i] = &yaml.Node{Kind: yaml.ScalarNode, Value: name}
			// Below a personal setting, names are as a rule those of people and chats.
			mayBePersonal := slices.ContainsFunc(path, personal().MatchString) && !s.knownKey(name)
			if name != "<<" && (mayBePersonal || !identifier().MatchString(name)) {
				n.Content[i].Value = fmt.Sprint(omitted, i/2+1)
			}
			s.node(n.Content[i+1], append(path[:len(path):len(path)], name), anchors)
		}
	default:
		for _, item := range n.Content {
			s.node(item, path, anchors)
		}
	}
}

func (s *allowlist) knownKey(name string) bool {
	return s.names[name] || !slices.ContainsFunc(strings.Split(name, "_"), func(word string) bool { return !plainWords()[word] })
}

// setting returns what may be told of a value.
func (s *allowlist) setting(path []string, value string) string {
	name := ""
	if len(path) > 0 {
		name = path[len(path)-1]
	}
	// What is handed to another program can be anything.
	foreign := slices.ContainsFunc(path,
		func(part string) bool { return part == "args" || part == "headers" || strings.HasSuffix(part, "env") })
	switch u, err := url.Parse(value); {
	case harmless().MatchString(value):
		return value
	case err == nil && u.Host != "" && slices.Contains([]string{"http", "https", "ws", "wss"}, u.Scheme):
		return s.address(u)
	case conf.HoldsSecret(name, value), codeName().MatchString(name):
		return "[REDACTED:secret]"
	case foreign:
	case longNumber().MatchString(value) && !s.names[name] && !amount().MatchString(name): // it may be a code or an id
	case configured().MatchString(value) && mayShowNumber(name):
		return value
	case naming().MatchString(strings.Join(path, ".")):
		return s.use(value)
	case s.known(value) && !personal().MatchString(name):
		return value
	}
	return omitted
}

// address keeps the port, a public host, and the plain start of the path.
func (s *allowlist) address(u *url.URL) string {
	host := u.Host
	if ip, err := netip.ParseAddr(u.Hostname()); !s.known(u.Hostname()) && (err != nil || !ip.IsPrivate()) {
		host = strings.TrimSuffix(omitted+":"+u.Port(), ":")
	}
	path := apiPath().FindString(u.Path)
	if path != u.Path || u.RawQuery != "" {
		path += omitted
	}
	return u.Scheme + "://" + host + path
}

var apiPath = lazy.Regexp(`^(?:/(?:api|v\d(?:beta)?|openai|anthropic|mcp|sse|chat|completions|responses|messages)\b)*/?`)

// brokenConfig keeps each line's number, indent, quotes and brackets, which is where the fault is.
// It cannot tell a name from a line of a prompt, so it keeps only the names that it knows.
func (s *allowlist) brokenConfig(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		m := brokenLine().FindStringSubmatch(strings.TrimRight(line, "\r\n"))
		if m == nil || strings.HasPrefix(strings.TrimSpace(line), "#") {
			out.WriteString("#\n")
			continue
		}
		indent, name, colon, open, value, end := m[1], m[2], m[3], m[4], m[5], m[6]
		if name != "" && s.knownKey(name) {
			value = s.setting([]string{name}, value)
		} else if name != "" {
			name = omitted
		}
		if value != "" && (name == "" || name == omitted) {
			value = omitted
		}
		out.WriteString(indent + name + colon + open + value + end + "\n")
	}
	return out.String()
}

// mayShowNumber reports whether a number under this name says nothing about a person.
func mayShowNumber(name string) bool {
	return strings.HasSuffix(name, "_limit") || identifier().MatchString(name) && !personal().MatchString(name)
}
