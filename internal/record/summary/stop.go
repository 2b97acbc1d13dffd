package summary

import "strings"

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
