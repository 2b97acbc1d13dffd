package daemon

import (
	"html"
	"regexp"
	"strconv"
	"strings"

	"herma/internal/base/fsutil"
)

// Command returns the program and the arguments of the installed service. It is nil unless they are spelt as herma
// spells them, since herma does not know all that a service's file may say.
func (m Manager) Command() (command []string) {
	text := fsutil.ReadOrEmpty(m.Path)
	if m.launchd {
		command = readAgentCommand(text)
	} else {
		command = readUnitCommand(text)
	}
	if len(command) == 0 || !strings.Contains(text, m.commandLines(command)) {
		return nil
	}
	return command
}

// ReplaceCommand replaces what Command returned, and leaves the rest of the service's file as the user has it.
func (m Manager) ReplaceCommand(old, command []string) error {
	text, err := fsutil.ReadText(m.Path)
	if err != nil {
		return err
	}
	return fsutil.Edit(m.Path, []byte(strings.Replace(text, m.commandLines(old), m.commandLines(command), 1)))
}

// commandLines is a command with the text on both sides of it.
func (m Manager) commandLines(command []string) string {
	if m.launchd {
		return "<array>" + agentCommand(command) + "\n  </array>"
	}
	return "\nExecStart=" + unitCommand(command) + "\n"
}

func unitCommand(command []string) string {
	words := []string{literal(strconv.Quote(command[0]))}
	for _, word := range command[1:] { // systemd expands $NAME in the arguments, but not in the program
		words = append(words, literal(strconv.Quote(strings.ReplaceAll(word, "$", "$$"))))
	}
	return strings.Join(words, " ")
}

func readUnitCommand(unit string) (command []string) {
	_, line, _ := strings.Cut(unit, "\nExecStart=")
	line, _, _ = strings.Cut(line, "\n")
	for i, quoted := range regexp.MustCompile(`"(?:[^"\\]|\\.)*"`).FindAllString(line, -1) {
		word, _ := strconv.Unquote(strings.ReplaceAll(quoted, "%%", "%")) // Command checks the spelling
		if i > 0 {
			word = strings.ReplaceAll(word, "$$", "$")
		}
		command = append(command, word)
	}
	return command
}

func agentCommand(command []string) (lines string) {
	for _, word := range command {
		lines += "\n    <string>" + html.EscapeString(word) + "</string>"
	}
	return lines
}

func readAgentCommand(agent string) (command []string) {
	_, array, _ := strings.Cut(agent, "<array>")
	array, _, _ = strings.Cut(array, "</array>")
	for _, match := range regexp.MustCompile(`<string>([^<]*)</string>`).FindAllStringSubmatch(array, -1) {
		command = append(command, html.UnescapeString(match[1]))
	}
	return command
}
