package guard

import (
	"fmt"

	"herma/internal/base/finding"
	"herma/internal/base/fsutil"
	"herma/internal/guard/limits"
	"herma/internal/hermes"
	"herma/internal/hermes/plugin"
	"herma/internal/record/store"
)

// CheckBrakes says where the store's limits, pauses and stops do not reach Hermes, or may not.
func CheckBrakes(homes []hermes.Home, st *store.Store) (all []finding.Finding) {
	for _, home := range homes {
		add := func(id string, severity finding.Severity, problem, fix string) {
			all = append(all, finding.Finding{
				ID: id, Profile: home.Profile, Check: limits.Check, Severity: severity, Problem: problem, Fix: fix,
			})
		}
		const install = "run 'herma guard install', and restart Hermes"
		lead := "limits and pauses do not hold in the profile " + home.Profile + ", because "
		if err := plugin.InspectBrakes(home); err != nil {
			add("plugin", finding.Serious, lead+"they need herma's plugin: "+err.Error(), install)
			continue
		}
		if config, _ := home.Config(); isIsolated(config) { // InspectBrakes has read it
			add("isolation", finding.Serious, lead+"plugins.isolation runs the plugin outside Hermes", "remove plugins.isolation")
			continue
		}
		if other := plugin.StoreOf(home); fsutil.RealPath(other) != fsutil.RealPath(st.Dir()) {
			add("store", finding.Serious, fmt.Sprintf("%sits plugin reads %s, not %s", lead, other, st.Dir()),
				"set HERMA_HOME to that folder, or "+install)
			continue
		}
		coverage := Guard{Home: home, Store: st}.ForBrakes().Coverage()
		if len(coverage.Unguarded) > 0 {
			add("running", finding.Serious, lead+"Hermes is running without them ("+nameProcesses(coverage.Unguarded)+")",
				"restart Hermes; it must be 0.19 or later")
		}
		if coverage.Unseen {
			add("unseen", finding.Note, "herma cannot check that each running Hermes has loaded its plugin",
				"restart any Hermes from before the install")
		}
		if plugin.Inspect(home) != nil {
			add("guard", finding.Note, "the guard is off, so the agent could lift its own limits", install)
		}
	}
	return all
}
