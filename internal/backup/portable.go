package backup

import (
	"fmt"
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"herma/internal/backup/archive"
	"herma/internal/base/fsutil"
	"herma/internal/base/lazy"
	"herma/internal/base/lists"
	"herma/internal/hermes/conf"
)

var (
	// absolutePath asks for two parts, since /help is a command.
	absolutePath = lazy.Regexp(`^(?:/[^/\s]+/|[A-Za-z]:[\\/]|\\\\\w)[^\n]*$`)
	// dataSetting matches the settings that name data, as opposed to programs and working folders.
	dataSetting = lazy.Regexp(`(?i)(?:^|[._-])(?:dirs?|directory|directories|` +
		`paths?|folders?|files?|vault|storage|db|database)(?:\[\d+\])?$|lightrag`)
)

// portable swaps the values of config.yaml that are bound to this machine for placeholders.
// A file that does not parse stays as it is.
func portable(text string) (string, []archive.Placeholder) {
	var placeholders []archive.Placeholder
	if strings.Contains(text, "__HERMA_") { // a token has to be unique
		return text, nil
	}
	swapped, err := conf.ReplaceScalars(text, func(s conf.Scalar) string {
		kind := "PATH"
		if isLocalURL(s.Value) {
			kind = "URL"
		} else if !absolutePath().MatchString(s.Value) {
			return ""
		}
		token := fmt.Sprintf("__HERMA_%s_%d__", kind, len(placeholders)+1)
		placeholders = append(placeholders,
			archive.Placeholder{Token: token, Key: s.Key, Original: s.Value, Source: text[s.Start:s.End]})
		return token
	})
	if err != nil {
		return text, nil
	}
	return swapped, placeholders
}

// isLocalURL reports whether an address means something only on this machine or its network.
func isLocalURL(value string) bool {
	u, err := url.Parse(value)
	if err != nil || u.Scheme == "" || u.Hostname() == "" || strings.Contains(value, "${") {
		return false
	}
	host := strings.ToLower(u.Hostname())
	if ip, err := netip.ParseAddr(host); err == nil {
		tailnet := netip.MustParsePrefix("100.64.0.0/10")
		return ip.IsLoopback() || ip.IsPrivate() || ip.IsLinkLocalUnicast() || ip.IsUnspecified() || tailnet.Contains(ip)
	}
	// A bare name is a machine's, except in such as docker://owner/image and s3://bucket.
	bare := !strings.Contains(host, ".") && (u.Port() != "" || strings.HasPrefix(u.Scheme, "http"))
	return bare || slices.ContainsFunc([]string{".local", ".localhost", ".lan", ".internal", ".home", ".home.arpa", ".ts.net"},
		func(suffix string) bool { return strings.HasSuffix(host, suffix) })
}

// Outside is data that the home points to, and that is not in the backup.
type Outside struct {
	Path string `json:"path"`
	// From is the setting or the link that points there.
	From string `json:"from"`
}

// notePointers adds the data that a config.yaml or .env points to.
func (p *packer) notePointers(name, text string) {
	note := func(key, value string) {
		// A key is never a path, so only an address could hold a secret.
		if u, err := url.Parse(value); err == nil && u.Host != "" && strings.Contains(strings.ToLower(key), "lightrag") {
			p.noteOutside(u.Scheme+"://"+u.Host, key)
		}
		if rest, ok := strings.CutPrefix(value, "~/"); ok {
			value = filepath.Join(p.UserHome, rest)
		}
		if namesData(key, value) {
			p.noteOutside(value, key)
		}
	}
	if name == ".env" {
		conf.ReplaceEnvValues(text, func(v conf.EnvValue) string {
			if !v.Commented {
				note(v.Name, v.Text())
			}
			return v.Source
		})
		return
	}
	scalars, _ := conf.Scalars(text) // a file that does not parse points nowhere
	for _, s := range scalars {
		note(s.Key, s.Value)
		if folder := filepath.Join(p.UserHome, "."+s.Value); s.Key == "memory.provider" && fsutil.Exists(folder) {
			p.noteOutside(folder, s.Key)
		}
	}
}

func (p *packer) noteOutside(path, from string) {
	if !fsutil.Holds(p.Home.Dir, path) {
		p.result.Outside = lists.AppendNew(p.result.Outside, Outside{Path: path, From: from})
	}
}

// namesData reports whether a setting is the path of some data.
func namesData(key, value string) bool {
	return dataSetting().MatchString(key) && !strings.EqualFold(key, "PATH") &&
		absolutePath().MatchString(value) && !conf.HoldsSecret(key, value)
}
