// Package e2e tests herma against a real Hermes that talks to a scripted model.
//
// Hermes calls out by default, so the suite refuses to run unless loopback is the
// only network. On Linux, with HERMES_BIN naming the hermes program:
//
//	unshare -rnm sh -c 'ip link set lo up && go test -tags e2e ./e2e'
package e2e
