package conf

import (
	"maps"
	"slices"
	"strings"

	"herma/internal/base/lazy"
	"herma/internal/redact"
)

// markerStart starts the marker that stands where a secret was taken out of a text.
const markerStart = "[REDACTED:"

// An envPiece is a variable with all its lines, or one line of anything else.
type envPiece struct {
	raw         string // with its line end
	name, value string
	live        bool // it is not commented out
}

// onlyComment matches what blanking leaves of a line with a comment. python-dotenv takes the comment
// for the value.
var onlyComment = lazy.Regexp(`^[^=]*=[ \t]+#`)

var lineWithEnd = lazy.Regexp(`[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+`)

func envPieces(text string) (pieces []envPiece) {
	text = Decode(text)
	flat := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	for lines := lineWithEnd().FindAllString(text, -1); len(lines) > 0; {
		var line envLine
		piece, n := envPiece{}, 1
		if m := envCommentedOut().FindStringSubmatch(strings.TrimRight(lines[0], "\r\n")); m != nil {
			line.readAsDotenv(m[1])
			piece.name, piece.value = line.Name, line.Value
		} else if length := line.readAsDotenv(flat); length > 0 {
			n += strings.Count(flat[:length-1], "\n")
			piece = envPiece{name: line.Name, value: line.Value, live: true}
		}
		for range n {
			_, flat, _ = strings.Cut(flat, "\n")
		}
		piece.raw = strings.Join(lines[:n], "")
		lines = lines[n:]
		if strings.HasPrefix(piece.value, "# ") && onlyComment().MatchString(piece.raw) {
			piece.value = ""
		}
		pieces = append(pieces, piece)
	}
	return pieces
}

// lastLive finds the line that counts for a name, or returns -1.
func lastLive(pieces []envPiece, name string) int {
	for i, p := range slices.Backward(pieces) {
		if p.live && p.name == name {
			return i
		}
	}
	return -1
}

// EnvValues returns the variables that a .env file sets.
func EnvValues(text string) map[string]string {
	values := map[string]string{}
	for _, p := range envPieces(text) {
		if p.live {
			values[p.name] = p.value
		}
	}
	return values
}

func lineEnd(text string) string {
	if strings.Contains(text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

func withEnd(line, end string) string { return strings.TrimRight(line, "\r\n") + end }

// UnblankEnv makes a .env file safe to use whose blanked variables are empty. Each takes local's
// line if that is for the same server, or else is commented out and named: an empty one would
// override the shell's.
func UnblankEnv(incoming, local string, blanked []string) (text string, missing []string) {
	incoming = unblankComments(incoming, local)
	ours, theirs, end := envPieces(local), envPieces(incoming), lineEnd(incoming)
	var out strings.Builder
	changed := false
	for _, p := range theirs {
		empty := p.value == "" || onlyComment().MatchString(p.raw)
		wasEmptied := p.name != "" && slices.Contains(blanked, p.name) && empty
		hasMarker := p.live && len(blanked) > 0 && strings.Contains(p.value, markerStart)
		if wasEmptied || hasMarker {
			changed = true
			isCommentedTwin := func(o envPiece) bool { return !o.live && o.name == p.name && o.value != "" }
			i := lastLive(ours, p.name)
			if p.live && i >= 0 && ours[i].value != "" && !otherServer(p.name, theirs, ours, blanked) {
				p.raw = withEnd(ours[i].raw, end)
			} else if p.live {
				p.raw = "# " + strings.Join(lineWithEnd().FindAllString(p.raw, -1), "# ")
				missing = append(missing, p.name)
			} else if i := slices.IndexFunc(ours, isCommentedTwin); i >= 0 {
				p.raw = withEnd(ours[i].raw, end)
			}
		}
		out.WriteString(p.raw)
	}
	if !changed {
		return incoming, nil
	}
	return out.String(), missing
}

// otherServer reports whether the two sides send a key such as X_API_KEY to different X_BASE_URLs.
func otherServer(key string, theirs, ours []envPiece, blanked []string) bool {
	service, isKey := strings.CutSuffix(key, "_API_KEY")
	address := func(pieces []envPiece) string {
		if i := lastLive(pieces, service+"_BASE_URL"); i >= 0 {
			return strings.TrimRight(pieces[i].value, "/")
		}
		return ""
	}
	return isKey && !slices.Contains(blanked, service+"_BASE_URL") && address(theirs) != address(ours)
}

// MergeEnv appends the variables that local lacks, as whole lines with the comments above them.
// A local value wins, unless it is an empty secret.
func MergeEnv(local, incoming string) Union {
	u := Union{Text: local}
	ours, theirs, end := envPieces(local), envPieces(incoming), lineEnd(Decode(local))
	want := EnvValues(local)
	has := func(p envPiece) bool {
		return slices.ContainsFunc(ours, func(o envPiece) bool {
			isSameVariable := p.name != "" && o.name == p.name && (p.value == "" || p.value == o.value)
			return isSameVariable || strings.TrimSpace(o.raw) == strings.TrimSpace(p.raw)
		})
	}
	var comments []envPiece
	var fresh strings.Builder // all that comes in
	for i, p := range theirs {
		if p.name == "" && strings.HasPrefix(strings.TrimSpace(p.raw), "#") {
			comments = append(comments, p)
			continue
		}
		p.raw = withEnd(p.raw, end)
		switch at := lastLive(ours, p.name); {
		case p.name == "", p.live && i != lastLive(theirs, p.name), !p.live && has(p):
		case p.live && at >= 0 && (ours[at].value != "" || p.value == "" || !redact.SecretName(p.name)):
			if ours[at].value != p.value {
				u.Kept = append(u.Kept, p.name)
			}
		case p.live && p.value == "" && redact.SecretName(p.name):
		default:
			for _, comment := range slices.DeleteFunc(comments, has) {
				ours = append(ours, envPiece{raw: withEnd(comment.raw, end)})
				fresh.WriteString(withEnd(comment.raw, end))
			}
			fresh.WriteString(p.raw)
			if p.live {
				want[p.name] = p.value
				u.Added = append(u.Added, p.name)
			}
			if p.live && at >= 0 && !strings.Contains(ours[at].raw, "#") {
				ours[at] = p
			} else {
				ours = append(ours, p)
			}
		}
		comments = nil
	}
	if fresh.Len() == 0 {
		return u
	}
	var out strings.Builder
	for _, p := range ours {
		out.WriteString(p.raw)
		if !strings.ContainsAny(p.raw[len(p.raw)-1:], "\r\n") {
			out.WriteString(end)
		}
	}
	// A quote that local leaves open would swallow the new lines, so they then go first.
	u.Text = out.String()
	if !sameValues(u.Text, want) {
		u.Text = fresh.String() + Decode(local)
		if len(u.Added) == 0 || !sameValues(u.Text, want) {
			return Union{Text: local, Kept: append(u.Kept, u.Added...)}
		}
	}
	if strings.HasPrefix(local, byteOrderMark) {
		u.Text = byteOrderMark + u.Text
	}
	return u
}

func sameValues(text string, want map[string]string) bool { return maps.Equal(EnvValues(text), want) }
