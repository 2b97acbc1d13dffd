package restore

import (
	"herma/internal/archive"
	"herma/internal/hermes"
)

// rollBack chooses a file's strategy in a rollback. What was touched returns to the backup's state,
// what changed only later stays, and sessions, memories, jobs and variables made since are kept.
func (c *pair) rollBack(p *plan, touched bool, after *state) {
	if c.local.Type == "" {
		return
	}
	switch {
	case c.format == sessions && c.local.Type == archive.File && c.sound() == nil && c.local.contents.Hermes:
		c.strategy = Merge
	case c.format == sessions:
		c.strategy = Replace
		p.notef("%s was damaged and is set aside, with any session made since the backup", c.Path)
	case touched, c.spoiled():
		c.strategy = Replace
		switch c.format {
		case memory:
			c.theirs, _ = hermes.MergeMemory(c.theirs, c.ours)
		case dotenv:
			c.theirs = hermes.MergeEnv(c.theirs, c.ours).Text
		case jobs:
			c.theirs = hermes.RevertJobs(c.ours, c.theirs)
		}
		if c.isText() {
			after.Sum = hashText(c.theirs)
		}
	case c.isText():
		c.strategy = Merge
	default:
		c.strategy = Skip
	}
}

// spoiled reports whether the local file is of no use, whoever made it so.
func (c *pair) spoiled() bool {
	var err error
	switch c.format {
	case config:
		_, err = hermes.MergeConfig(c.ours, c.theirs)
	case jobs:
		_, err = hermes.Jobs(c.ours)
	}
	return err != nil || c.format == database && !c.local.Database || c.local.Sum == hashText("") && c.Size > 0
}
