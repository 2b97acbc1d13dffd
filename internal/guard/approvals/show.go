package approvals

import (
	"fmt"
	"strings"
	"unicode"

	"herma/internal/base/lazy"
	"herma/internal/base/words"
)

// LongestInChat is how many bytes of a request a chat is shown. The platforms cut or split longer messages.
const LongestInChat = 1500

// Visible spells out each character that a reader would not see, or that a terminal would act on. It keeps line breaks.
func Visible(text string) string {
	var out strings.Builder
	for _, r := range text { // each invalid byte gives U+FFFD
		isBlank := unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector) || r == '\u2800'
		if r == '\n' || unicode.IsPrint(r) && !isBlank {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, "⟨U+%04X⟩", r)
		}
	}
	return out.String()
}

// Details are the lines that say what an approval would cover. The agent may have written any part of them.
func (r Request) Details() []string {
	oneLine := func(label, text string) string {
		return label + ": " + strings.ReplaceAll(Visible(text), "\n", "⟨U+000A⟩")
	}
	var lines []string
	if job, _ := r.CronJob(); r.Job != "" {
		lines = append(lines, oneLine("job", strings.TrimSpace(r.Job+" "+words.Clip(job.Name, 60))))
	}
	if r.Profile != "default" {
		lines = append(lines, oneLine("profile", r.Profile))
	}
	lines = append(lines, oneLine("folder", r.Folder))
	for _, script := range r.Scripts {
		lines = append(lines, oneLine("script", script.Path+", SHA-256 "+script.SHA256[:min(12, len(script.SHA256))]))
	}
	for _, reason := range r.Reasons {
		lines = append(lines, oneLine("why", reason))
	}
	lines = append(lines, oneLine("tool", r.Tool))
	for line := range strings.SplitSeq(Visible(r.Command), "\n") {
		lines = append(lines, "│ "+line)
	}
	if r.Clipped {
		lines = append(lines, "The rest of it was too long to keep.")
	}
	return lines
}

// directives are what Hermes acts on in a reply, even in a block of code: attachments, switches and images.
var directives = lazy.Regexp(`(?i)media\s*:|\[+\[|!\[|<img`)

// ForChat is the details as a block of code on which neither Hermes nor a platform acts. isWhole says that nothing is cut.
func (r Request) ForChat() (text string, isWhole bool) {
	text = directives().ReplaceAllStringFunc(strings.Join(r.Details(), "\n"),
		strings.NewReplacer(":", "：", "[", "［", "<", "＜").Replace)
	// These would end the block, mention somebody, or be dropped as markup where there are no blocks.
	text = strings.NewReplacer("`", "ˋ", "@", "＠", "*", "∗", "__", "＿＿", "](", "］(").Replace(text)
	isWhole = len(text) <= LongestInChat && !r.Clipped
	if len(text) > LongestInChat {
		text = strings.ToValidUTF8(text[:LongestInChat], "") + "…"
	}
	return "```\n" + text + "\n```", isWhole
}
