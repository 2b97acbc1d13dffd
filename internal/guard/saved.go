package guard

import (
	"context"
	"path/filepath"
	"strings"
	"time"

	"herma/internal/guard/rules"
)

// saveTimeout leaves time to answer before the plugin gives up on herma.
const saveTimeout = 10 * time.Second

// savesTargets reports whether all that the call deletes or overwrites has just been saved, and the user lets that do.
func (g Guard) savesTargets(s *Settings, call Call, j rules.Judgement) bool {
	// For other tools it is not certain in which folder, or on which machine, they work.
	if !s.AllowSaved || g.Save == nil || !s.runsLocally() || call.Tool != "terminal" && call.Tool != "write_file" {
		return false
	}
	var paths []string
	for _, pattern := range j.Doomed() {
		found, err := filepath.Glob(strings.ReplaceAll(pattern, `\`, `\\`))
		if err != nil || len(found) == 0 { // so the guard may have misread it
			return false
		}
		paths = append(paths, found...)
	}
	ctx, cancel := context.WithTimeout(context.Background(), saveTimeout)
	defer cancel()
	return len(paths) > 0 && g.Save(ctx, g.Home, paths) == nil
}
