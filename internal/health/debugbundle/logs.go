package debugbundle

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"herma/internal/base/fsutil"
	"herma/internal/base/lazy"
	"herma/internal/hermes/conf"
)

const (
	// MaxLines is the most that is taken of one log.
	MaxLines = 100_000
	// maxTail is how much of the end of each file is read. Hermes rotates at 5 MB.
	maxTail = 32 << 20
	// maxLine is how much of a line is looked at.
	maxLine = 8 << 10
)

// tail returns the last n lines of a log and of the files that it was rotated into.
func tail(path string, n int) (lines []string, err error) {
	for i := 0; len(lines) < n; i++ {
		name := path
		if i > 0 {
			name += "." + strconv.Itoa(i)
		}
		text, err := readEnd(name)
		// The first is missing between a rotation and the next line.
		missing := errors.Is(err, fs.ErrNotExist)
		if missing && i > 0 {
			break
		}
		if err != nil && !missing {
			return lines, err
		}
		if text != "" {
			lines = append(strings.Split(strings.TrimSuffix(text, "\n"), "\n"), lines...)
		}
	}
	return lines[max(0, len(lines)-n):], nil
}

func readEnd(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return "", err
	}
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.NewSectionReader(f, max(0, info.Size()-maxTail), maxTail))
	return strings.ReplaceAll(conf.Decode(string(data)), "\r\n", "\n"), err
}

var (
	logLine = lazy.Regexp(
		`^(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:,\d{3})? (DEBUG|INFO|WARNING|ERROR|` +
			`CRITICAL))(?: \[([^\]]*)\])? (?:([\w.-]+): ?)?(.*)$`,
	)
	frameLine = lazy.Regexp(`^([ |]*)File "(.*)", line (\d+)(?:, in ([\w<>.]+))?$`)
	// publicFile matches the paths of Python's, a package's, Hermes's and herma's files.
	publicFile = lazy.Regexp(
		`^(?:.*/(?:site-packages|dist-packages|hermes-agent|lib/python3\.\d+|Lib)/([\w/.-]+\.py)|(<frozen [\w.]+>)|` +
			`.*/(plugins/herma/\w+\.py))$`,
	)
	raisedLine = lazy.Regexp(`^([ |]*)((?:\w+\.)*[A-Z]\w*)(?:(: )(.*))?$`)
	// codeFault matches the errors of Python and SQLite that name nothing but code.
	codeFault = lazy.Regexp(`^(?:No module named '[\w.]+'|cannot import name '\w+' from '[\w.]+'|name '\w+' is not defined|` +
		`(?:module '[\w.]+'|'\w+' object) has no attribute '\w+'|` +
		`[\w.]+\(\) got an unexpected keyword argument '\w+'|no such (?:table|column): [\w.]+)`)
	// tracebackLine matches what Python itself writes between the frames.
	tracebackLine = lazy.Regexp(`^[ |+^~-]*(?:(?:Exception Group )?Traceback \(most recent call last\):|` +
		`During handling of the above exception, another exception occurred:|` +
		`The above exception was the direct cause of the following exception:)?$`)
)

// log keeps what is safe of a log, line for line.
func (s *allowlist) log(lines []string) string {
	var out strings.Builder
	// Within the frames of a traceback, file and at are the file and line of the last frame, if that file is public.
	var inFrames bool
	var file string
	var at int
	for _, line := range lines {
		line = line[:min(len(line), maxLine)]
		kept := omitted
		if m := logLine().FindStringSubmatch(line); m != nil {
			kept = s.record(m[1], m[2], m[3], m[4], m[5])
			inFrames = false
		} else if tracebackLine().MatchString(line) {
			kept = line
		} else if m := frameLine().FindStringSubmatch(line); m != nil {
			kept, inFrames, file = m[1]+`File "`+omitted+`", line `+m[3], true, ""
			if name := s.publicName(m[2]); name != "" {
				kept = strings.TrimSuffix(fmt.Sprintf(`%sFile "%s", line %s, in %s`, m[1], name, m[3], m[4]), ", in ")
				file = m[2]
				at, _ = strconv.Atoi(m[3])
			}
		} else if m := raisedLine().FindStringSubmatch(line); m != nil && inFrames && !strings.HasSuffix(m[1], "   ") {
			inFrames = false
			kept = s.exception(m[1], m[2], m[3], m[4], file != "")
		} else if inFrames && file != "" && sourceLine(file, at) == strings.Trim(line, " |") {
			kept = line
		} else if inFrames {
			kept = "    " + omitted
		}
		out.WriteString(kept + "\n")
	}
	return out.String()
}

// exception keeps what is safe of the last line of a traceback. isPublic says that public code raised it.
func (s *allowlist) exception(indent, name, colon, text string, isPublic bool) string {
	switch {
	case isPublic && codeFault().MatchString(text):
		return indent + name + colon + codeFault().FindString(text)
	case isPublic || s.known(strings.TrimPrefix(name, "sqlite3.")):
		return indent + name + colon + s.message(text, true)
	}
	return omittedWith(symptom().FindAllString(text, 5))
}

// record keeps what is safe of a line that Python's logging wrote.
func (s *allowlist) record(head, level, session, logger, message string) string {
	if session != "" {
		head += " [" + s.session(session) + "]"
	}
	if identifier().MatchString(logger) {
		head += " " + logger + ":"
	}
	return head + " " + s.message(message, level != "INFO" && level != "DEBUG" || logger == "httpx")
}

// publicName returns a file's path inside its package, or "" if it may be the user's own.
func (s *allowlist) publicName(path string) string {
	if m := publicFile().FindStringSubmatch(strings.ReplaceAll(path, `\`, "/")); m != nil {
		return m[1] + m[2] + m[3]
	}
	if rel, inCode := fsutil.Within(s.code, path); s.code != "" && inCode && strings.HasSuffix(rel, ".py") {
		return rel
	}
	return ""
}

// sourceLine returns a line of a file without its indent, or "".
func sourceLine(path string, number int) string {
	text, _ := readEnd(path)
	for line := range strings.Lines(text) {
		number--
		if number == 0 {
			return strings.TrimSpace(line)
		}
	}
	return ""
}
