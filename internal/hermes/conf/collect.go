package conf

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"herma/internal/base/jsonobj"
	"herma/internal/base/lazy"
	"herma/internal/redact"
)

// A Format is the syntax of a file that holds secrets.
type Format int

// The formats.
const (
	DotEnv Format = iota
	YAML
	JSON
	// Loose is any other text with NAME=VALUE pairs, such as an npmrc.
	Loose
)

// readers has the method that searches a file of each format.
var readers = [...]func(*collector, string){
	DotEnv: (*collector).env,
	YAML:   (*collector).yaml,
	JSON:   (*collector).json,
	Loose:  (*collector).salvage,
}

// A SecretFile is a file to look for secrets in.
type SecretFile struct {
	Path, Text string
	Format     Format
	// SignIn says that Hermes refreshes the file's tokens by itself.
	SignIn bool
}

// A FileError says that a file could not be searched for secrets, or not all of it.
type FileError struct {
	Path string
	// Err names the file itself.
	Err error
}

func (e *FileError) Error() string { return e.Err.Error() }
func (e *FileError) Unwrap() error { return e.Err }

// CollectSecrets returns each secret value of the files once, under the first name that it has. A file that does not
// parse adds an error, and whatever can be told from the rest of it is still returned.
func CollectSecrets(files []SecretFile) ([]Secret, []error) {
	c := newCollector()
	for _, file := range files {
		c.file, c.signIn = file.Path, file.SignIn
		readers[file.Format](c, file.Text)
	}
	return c.secrets, c.errs
}

// A collector gathers the secrets of one file after another.
type collector struct {
	file    string
	signIn  bool
	seen    map[string]bool
	secrets []Secret
	errs    []error
	// all also has the secrets that are too short to look for elsewhere.
	all []redact.Secret
}

func newCollector() *collector { return &collector{seen: map[string]bool{}} }

func (c *collector) add(name, value string) {
	secret := redact.Secret{Name: name, Value: value}
	c.all = append(c.all, secret)
	if !c.seen[value] && len(redact.Fingerprints(nil, secret)) > 0 {
		c.seen[value] = true
		c.secrets = append(c.secrets, Secret{secret, c.signIn})
	}
}

func (c *collector) fault(line int, what string) {
	err := fmt.Errorf("%s:%d: %s; until that is fixed, a secret there may go unredacted", c.file, line, what)
	c.errs = append(c.errs, &FileError{Path: c.file, Err: err})
}

func (c *collector) env(text string) {
	for _, line := range parseEnv(text) {
		live := !line.Commented && !line.Inner
		switch {
		case line.Broken:
			if live {
				c.fault(line.Number, "not a NAME=value line")
			}
			c.setting(line.Name, strings.Trim(line.LineValue, `"'`))
			c.salvage(line.Text)
		case live && strings.ContainsRune(line.Value, utf8.RuneError) && IsSecret(line.Name, line.Value):
			c.fault(line.Number, "not saved as UTF-8")
		default:
			c.setting(line.Name, line.Value)
			// A comment after a dummy does not make it a secret.
			if !line.Multiline && !isPlain(line.Value) {
				c.setting(line.Name, line.LineValue)
			}
		}
	}
}

func (c *collector) yaml(text string) {
	documents, badLine := parseYAML(text)
	for _, document := range documents {
		c.node("", document)
	}
	if badLine > 0 {
		c.fault(badLine, "not valid YAML")
		c.salvage(text)
	}
	for _, comment := range yamlComment().FindAllStringSubmatch(text, -1) {
		c.salvage(comment[1])
	}
}

// yamlComment matches a setting that is commented out, and not a sentence.
var yamlComment = lazy.Regexp(`(?m)^[ \t]*#[# \t-]*([\w.-]+:[ \t]+(?:"[^"\n]*"|'[^'\n]*'|\S+))[ \t]*(?:#.*)?\r?$`)

func (c *collector) node(name string, n *yaml.Node) {
	switch n.Kind {
	case yaml.ScalarNode:
		c.setting(name, expand(n.Value, nil))
	case yaml.AliasNode:
		// A mapping has names of its own and was read where it is defined.
		if n.Alias.Kind == yaml.ScalarNode {
			c.node(name, n.Alias)
		}
	case yaml.MappingNode:
		for pair := range slices.Chunk(n.Content, 2) {
			c.node(pair[0].Value, pair[1])
		}
	default:
		for i, item := range n.Content {
			if i > 0 && commandFlag().MatchString(n.Content[i-1].Value) && !strings.HasPrefix(item.Value, "-") {
				c.node(strings.TrimLeft(n.Content[i-1].Value, "-"), item)
			}
			c.node(name, item)
		}
	}
}

func (c *collector) json(text string) {
	if strings.TrimSpace(text) == "" {
		return
	}
	var value any
	if err := json.Unmarshal([]byte(text), &value, jsonobj.Loose); err != nil {
		line := 1
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			line += strings.Count(text[:min(int(syntax.ByteOffset), len(text))], "\n")
		}
		c.fault(line, "not valid JSON")
		c.salvage(text)
		return
	}
	c.jsonValue("", value)
}

func (c *collector) jsonValue(name string, value any) {
	switch v := value.(type) {
	case string:
		c.setting(name, v)
	case []any:
		for _, item := range v {
			c.jsonValue(name, item)
		}
	case map[string]any:
		// Beside its tokens, auth.json holds pools of keys that the user typed in.
		signIn := c.signIn
		for _, key := range slices.Sorted(maps.Keys(v)) {
			c.signIn = signIn && key != "api_key" && v["auth_type"] != "api_key"
			c.jsonValue(key, v[key])
		}
		c.signIn = signIn
	}
}

var (
	// loosePair has groups for a name and for the rest of its line, or the next
	// line where a block scalar or the value of a flag would be.
	loosePair   = lazy.Regexp(`(?:([\w.-]+)["']?[ \t]*[:=](?:[ \t]*[|>][+-]?\s*)?|--([\w-]+)["']?(?:,|\s+-\s))`)
	looseQuoted = lazy.Regexp(`^(?:"(?:\\.|[^"\\])*"|'(?:''|[^'])*')`)
	looseWord   = lazy.Regexp(`[^\s"',\[\]{}]+`)
)

// maxLooseValue keeps the salvage of one very long line linear.
const maxLooseValue = 8 << 10

// salvage takes what look like settings from text that does not parse.
func (c *collector) salvage(text string) {
	for _, m := range loosePair().FindAllStringSubmatchIndex(text, -1) {
		name := strings.TrimLeft(text[max(m[2], m[4]):max(m[3], m[5])], "-")
		rest, _, _ := strings.Cut(text[m[1]:min(len(text), m[1]+maxLooseValue)], "\n")
		rest = strings.TrimSpace(rest)
		var value string
		if quoted := looseQuoted().FindString(rest); quoted == "" || yaml.Unmarshal([]byte(quoted), &value) != nil {
			value = strings.Trim(envComment().ReplaceAllString(rest, ""), `"'`)
			if end := strings.IndexAny(value, ",]}"); end > 0 && redact.SecretName(name) {
				c.setting(name, strings.Trim(value[:end], `"'`)) // in case the line holds more than this value
			}
			if strings.ContainsAny(value, "[{") && !strings.Contains(value, "${") || strings.Contains(value, `": `) {
				continue // the settings inside are matched by themselves
			}
		}
		if redact.SecretName(name) || !strings.HasPrefix(value, "//") {
			c.setting(name, value)
		}
	}
	for _, word := range looseWord().FindAllString(text, -1) {
		if strings.Contains(word, "://") || !strings.ContainsAny(strings.TrimRight(word, "="), "=:") {
			c.setting("", word)
		}
	}
}

var (
	commandFlag = lazy.Regexp(`^--?[A-Za-z][\w-]*$`)
	authScheme  = lazy.Regexp(`(?i)^(?:bearer|basic|token|bot|apikey)\s+(\S+)$`)
	headerLine  = lazy.Regexp(`^([\w-]+):\s*(\S.*)$`)
	// embeddedURL has groups for the user, the password, and the path.
	embeddedURL = lazy.Regexp(`[A-Za-z0-9]://(?:([^\s:/]*)(?::([^\s/]*|\d*[^\s\d/][^\s@]*))?@)?[^\s/?#]*([^\s?#]*)`)
	// embeddedPair matches query parameters, connection strings and flags.
	embeddedPair = lazy.Regexp(`(?:^|[\s?&#;])(?:-*([A-Za-z][\w.-]*)=|--([\w-]+)\s+)("[^"]*"|'[^']*'|[^\s&;"'=-][^\s&;"']*)`)
)

// setting adds a value if it is a secret, and the secrets inside it.
func (c *collector) setting(name, value string) {
	value = strings.TrimSpace(value)
	if strings.HasPrefix(value, "{") || strings.HasPrefix(value, "[") {
		var nested any
		if json.Unmarshal([]byte(value), &nested) == nil {
			c.jsonValue(name, nested)
			return
		}
	}
	if m := headerLine().FindStringSubmatch(value); m != nil && redact.SecretName(m[1]) {
		c.scalar(m[1], m[2])
	}
	urls := embeddedURL().FindAllStringSubmatch(value, -1)
	for _, m := range urls {
		c.urlPart(name, "password", m[2])
		// Over HTTP, a user without a password is a token.
		if keyLike(m[1]) && (strings.Contains(value, "https://"+m[1]+"@") || strings.Contains(value, "http://"+m[1]+"@")) {
			c.urlPart(name, "token", m[1])
		}
		if strings.HasSuffix(strings.ToLower(name), "image") { // whose name and tag can look random
			m[3] = ""
		}
		for _, part := range append(strings.Split(m[3], "/"), m[1]) {
			c.urlPart(name, "", part)
		}
	}
	for _, m := range embeddedPair().FindAllStringSubmatch(value, -1) {
		inner := m[1] + m[2]
		if strings.EqualFold(inner, "pwd") {
			inner = "password"
		}
		if part := strings.Trim(m[3], `"'`); len(urls) > 0 {
			c.urlPart(name, inner, part)
		} else {
			c.scalar(inner, part)
		}
	}
	if len(urls) == 0 {
		c.scalar(name, value)
	}
}

// scalar adds a value if it is a secret, and each key of a list of keys.
func (c *collector) scalar(name, value string) {
	value = cmp.Or(lazy.FirstGroup(authScheme(), value), value)
	if IsSecret(name, value) {
		c.add(name, value)
	}
	for part := range strings.SplitSeq(reference().ReplaceAllString(value, ","), ",") {
		part = strings.TrimSpace(part)
		if looksRandom(part) && IsSecret(name, part) {
			c.add(name, part)
		}
	}
}

// urlPart adds a part of the URL in the setting name, if it is a secret in that role.
func (c *collector) urlPart(name, role, part string) {
	if strings.Contains(part, "://") || !IsSecret(role, part) {
		return
	}
	c.add(name, part)
	if decoded, err := url.PathUnescape(part); err == nil {
		c.add(name, decoded)
	}
}
