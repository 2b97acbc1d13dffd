package share

import (
	"os"
	"path/filepath"

	"herma/internal/base/fsutil"
)

// A session whose pushed share the user has revoked has an empty file, which keeps later pushes from publishing it again.
func (ts Tickets) withheldPath(session string) string {
	return ts.Path(filepath.Join("withheld", "v1,"+session))
}

// Withhold keeps a session off every relay until it is pushed by its id.
func (ts Tickets) Withhold(session string) error { return fsutil.Touch(ts.withheldPath(session)) }

// IsWithheld reports whether the user has revoked the session's pushed share.
func (ts Tickets) IsWithheld(session string) bool { return fsutil.Exists(ts.withheldPath(session)) }

// Release ends Withhold.
func (ts Tickets) Release(session string) error {
	return fsutil.IgnoreMissing(os.Remove(ts.withheldPath(session)))
}
