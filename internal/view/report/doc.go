// Package report turns recorded sessions into the lists and totals that the commands and the
// page show. Its JSON is a contract: fields may be added, never changed.
//
// An unknown price is unknown, never zero.
//
// Hermes keeps one total for each session, model and task. For a session that spans days, stats and status split that
// total in proportion to the messages and calls between the model's first and last use, and say so. Up to Hermes 0.16,
// and for pulled sessions, they split it over the whole session. If a session's own total exceeds the sum of its
// models' totals, the rest counts for its current model. Where two copies of a session both went on, their common tokens
// are estimated from their messages and calls.
package report
