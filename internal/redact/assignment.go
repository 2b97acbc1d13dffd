package redact

// assignedNames are the endings of names whose values are redacted. The words
// of each may be joined by _, - or nothing. The two with "secret" and "key" go
// beyond agit, which misses SECRET_KEY and AWS_SECRET_ACCESS_KEY.
var assignedNames = [][]string{
	{"api", "key"}, {"secret", "access", "key"}, {"secret", "key"}, {"secret"}, {"token"},
	{"password"}, {"passwd"}, {"dsn"}, {"connection", "string"}, {"authorization"},
}

const (
	longestAssignedName = len("secret_access_key")
	minAssignedValue    = 16
)

// assignedNameEnd returns the end of the assigned name that starts at at, or -1.
func assignedNameEnd(s string, at int) int {
names:
	for _, words := range assignedNames {
		end := at
		for i, w := range words {
			if i > 0 && (hasAt(s, end, "_") || hasAt(s, end, "-")) {
				end++
			}
			if !foldedAt(s, end, w) {
				continue names
			}
			end += len(w)
		}
		return end
	}
	return -1
}

func endsInAssignedName(name string) bool {
	for at := max(0, len(name)-longestAssignedName); at < len(name); at++ {
		if assignedNameEnd(name, at) == len(name) {
			return true
		}
	}
	return false
}

// matchAssignment matches name=value, "name": "value" and env["name"] = "value".
func matchAssignment(s string, at int) hit {
	name := assignedNameEnd(s, at)
	if name < 0 {
		return hit{}
	}
	i := skipQuote(s, name)
	if i > name && hasAt(s, i, "]") {
		i++
	}
	i = skipSpace(s, i)
	switch {
	case hasAt(s, i, ":=") || hasAt(s, i, "=>"):
		// What follows these unquoted is code.
		i = skipSpace(s, i+2)
		if skipQuote(s, i) == i {
			return hit{}
		}
	case hasAt(s, i, "=") || hasAt(s, i, ":"):
		i++
	default:
		return hit{}
	}
	start, end := assignedValue(s, i)
	return hit{lead: start, start: start, end: end}
}

// assignedValue finds the value that follows an = at i. It is empty if too short.
func assignedValue(s string, i int) (start, end int) {
	start = skipQuote(s, skipSpace(s, i))
	if !hasRun(s, start, minAssignedValue, valueChar) {
		return 0, 0
	}
	return start, run(s, start, valueChar)
}
