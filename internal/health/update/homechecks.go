package update

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"

	"herma/internal/hermes"
	"herma/internal/hermes/running"
	"herma/internal/hermes/statedb"
)

func (c *checker) database(home hermes.Home) {
	path := home.Database()
	db, err := statedb.Open(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, statedb.ErrEmpty) {
		c.pass("database", "there are no sessions yet")
		return
	}
	if err == nil {
		db.Close()
		err = statedb.Sound(path)
	}
	if err != nil {
		c.add("database", Blocker, fmt.Sprintf("%s is damaged: %v", path, err),
			"save what can be read with 'herma import', then run 'herma restore BACKUP --only state.db --strategy replace'")
		return
	}
	c.pass("database", fmt.Sprintf("%s passes SQLite's check (schema %d)", filepath.Base(path), db.Schema))
}

func (c *checker) config(home hermes.Home) {
	config, err := home.Config()
	if err != nil {
		c.add("config", Blocker, err.Error(),
			"mend it first: Hermes falls back on its defaults, and a migration may save those")
		return
	}
	// Hermes 0.20 dropped the migrations from before this version.
	const oldestMigrated = 12
	const migrate = "run 'hermes config migrate' with the installed Hermes first"
	version, _ := strconv.Atoi(config.Get(configVersion).String())
	switch wanted := c.Target.ConfigVersion; {
	case len(config.Names()) == 0:
		c.pass("config", "there are no settings")
	case version == 0:
		c.add("config", Warning, "config.yaml has no _config_version, so Hermes cannot tell which migrations it needs", migrate)
	case version < oldestMigrated && compareVersions(c.Target.Version, "0.20") >= 0:
		c.add("config", Blocker,
			fmt.Sprintf("config.yaml has version %d, and Hermes 0.20 and later migrate only from %d", version, oldestMigrated),
			migrate)
	case wanted == 0:
		c.add("config", Unchecked,
			fmt.Sprintf("config.yaml parses and has version %d; the target's is not known", version), nameTarget)
	case version > wanted:
		c.add("config", c.mismatch(),
			fmt.Sprintf("config.yaml has version %d, and Hermes %s knows only %d", version, c.Target.Version, wanted),
			"choose a newer release, or restore a config of its time")
	case version < wanted:
		c.add("config", Warning,
			fmt.Sprintf("config.yaml will be migrated from version %d to %d, which can drop its comments", version, wanted),
			"keep a copy; the backup of 'herma update' has one")
	}
	c.pass("config", fmt.Sprintf("config.yaml parses and has version %d", version))
}

func (c *checker) running(home hermes.Home) {
	if running.GatewayUp(home) {
		c.add("gateway", Warning,
			"the gateway is running, and the update interrupts it or leaves it on half-replaced code",
			"run 'hermes gateway stop', and start it again afterwards")
	} else if running.Any(home) {
		c.add("gateway", Warning, "some program, such as a chat, has the sessions open", "end it first")
	}
	c.pass("gateway", "Hermes is not running")
}
