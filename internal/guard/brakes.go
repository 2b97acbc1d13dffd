package guard

import (
	"fmt"
	"slices"

	"herma/internal/base/finding"
	"herma/internal/base/fsutil"
	"herma/internal/guard/limits"
	"herma/internal/hermes"
	"herma/internal/hermes/plugin"
	"herma/internal/record/store"
	"herma/internal/undo/track"
)

const installAgain = "run 'herma guard install', and restart Hermes"

// CheckBrakes says where the store's limits, pauses and stops do not reach Hermes, or may not.
func CheckBrakes(homes []hermes.Home, st *store.Store) (all []finding.Finding) {
	for _, home := range homes {
		lead := "limits and pauses do not hold in the profile " + home.Profile + ", because "
		found, isInstalled := checkMiddleware(home, st, limits.Check, lead, installAgain)
		if all = append(all, found...); isInstalled && plugin.Inspect(home) != nil {
			all = append(all, finding.Finding{
				ID: "guard", Profile: home.Profile, Check: limits.Check, Severity: finding.Note,
				Problem: "the guard is off, so the agent could lift its own limits", Fix: installAgain,
			})
		}
	}
	return all
}

// TrackCheck is the Check of the findings about tracking.
const TrackCheck = "track"

// CheckTracking says where tracking is on and does not reach Hermes, and whether it has lately failed.
func CheckTracking(homes []hermes.Home, st *store.Store, tracker *track.Tracker) (all []finding.Finding) {
	for _, home := range homes {
		if tracker.IsOn(home) {
			lead := "calls are not tracked in the profile " + home.Profile + ", because "
			found, _ := checkMiddleware(home, st, TrackCheck, lead, "run 'herma track on', and restart Hermes")
			all = append(all, found...)
		}
	}
	if !slices.ContainsFunc(homes, tracker.IsOn) {
		return all
	}
	if failure := tracker.LastFailure(); failure != nil {
		all = append(all, finding.Finding{
			ID: "failed", Check: TrackCheck, Severity: finding.Warning, Since: failure.At, Detail: failure.Cause,
			Problem: "tracking has failed in the last day, so some changes cannot be undone", Fix: "see 'herma track status'",
		})
	}
	return all
}

// checkMiddleware says why the middleware of the plugin, which the brakes and tracking need, is not in each Hermes.
func checkMiddleware(home hermes.Home, st *store.Store, check, lead, install string) (all []finding.Finding, isInstalled bool) {
	add := func(id string, severity finding.Severity, problem, fix string) {
		all = append(
			all,
			finding.Finding{ID: id, Profile: home.Profile, Check: check, Severity: severity, Problem: problem, Fix: fix},
		)
	}
	if err := plugin.InspectBrakes(home); err != nil {
		add("plugin", finding.Serious, lead+"they need herma's plugin: "+err.Error(), install)
		return all, false
	}
	if config, _ := home.Config(); isIsolated(config) { // InspectBrakes has read it
		add("isolation", finding.Serious, lead+"plugins.isolation runs the plugin outside Hermes", "remove plugins.isolation")
		return all, false
	}
	if other := plugin.StoreOf(home); fsutil.RealPath(other) != fsutil.RealPath(st.Dir()) {
		add("store", finding.Serious, fmt.Sprintf("%sits plugin reads %s, not %s", lead, other, st.Dir()),
			"set HERMA_HOME to that folder, or "+install)
		return all, false
	}
	coverage := Guard{Home: home, Store: st}.ForBrakes().Coverage()
	if len(coverage.Unguarded) > 0 {
		add("running", finding.Serious, lead+"Hermes is running without the plugin ("+nameProcesses(coverage.Unguarded)+")",
			"restart Hermes; it must be 0.19 or later")
	}
	if coverage.Unseen {
		add("unseen", finding.Note, "herma cannot check that each running Hermes has loaded its plugin",
			"restart any Hermes from before the install")
	}
	return all, true
}
