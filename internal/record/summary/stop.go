package summary

import (
	"strings"

	"herma/internal/base/jsonobj"
	"herma/internal/record/eventlog"
)

const (
	// StopPrefix starts the reply with which a limit, a pause or a stop ends a turn.
	StopPrefix = "Stopped by herma: "
	// SilentPrefix keeps Hermes from delivering the reply of a cron job.
	SilentPrefix = "[SILENT]\n"
)

// IsStop reports whether a reply is that of a brake, and not the model's.
func IsStop(reply string) bool {
	return strings.HasPrefix(strings.TrimPrefix(strings.TrimSpace(reply), SilentPrefix), StopPrefix)
}

// isRefusedCommand reports whether a result says that the guard, a brake or Hermes's own approvals kept a command from
// running. What a command prints is in another field.
func isRefusedCommand(p *eventlog.Result) bool {
	if !p.IsError || !IsShell(p.Native.ToolName) {
		return false
	}
	status := jsonobj.Parse(p.Structured)
	why := status.String("error")
	return strings.HasPrefix(why, "BLOCKED") || IsStop(why) || status.String("status") == "blocked"
}
