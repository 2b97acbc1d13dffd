// Package limits decides whether Hermes may call a model or a tool. It holds the spending limits, the loop breaker,
// pauses and stops, for every Hermes that shares one store.
//
// All of its state is in the store, so it needs no daemon and survives a restart. A call is checked before it leaves and
// counted when it returns, so a limit is overshot only by the calls that were in flight. No failure of a file lifts
// a brake: the last good settings, the marks that were last read and the totals in memory stand in.
//
// # Runs
//
//   - A loop ends only the agent that is in it.
//   - Each turn of a /goal is a run of its own, as is a hermes that the agent starts in its terminal.
//   - The review of memory and skills that follows a turn belongs to that turn's run.
//   - The turn in which Hermes hands over a background subagent's result belongs to the run that last delegated in that
//     session.
//
// # Days
//
// Days and months start in one zone for every process, which "herma limits" names. Without timezone it is the local
// zone of the first herma that read the limits. Where the system gives that zone no name, as on Windows, it is a fixed
// offset without summer time.
//
// # The ledger
//
// While a limit is set, $HERMA_HOME/ledger/ gets a line for each model call. It never shows less than state.db: side
// calls, and spending from before the limit was set, are added from there. Where such a session began before midnight,
// its tokens are split between the days by its replies. Files from before last month are not read, and may be deleted.
//
// When you change prices, this month's sessions are priced anew, up or down, so correcting a wrong price frees the
// limit. Each session's tokens then count at its average price. A run under way keeps its dollars, and a session is
// never lowered if Hermes has deleted it or if some of its tokens have no price.
//
// Suggest and Replay give each call an equal share of its session's tokens, so they estimate.
package limits
