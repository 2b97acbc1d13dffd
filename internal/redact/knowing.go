package redact

import "slices"

// Knowing returns the rules with further values to recognise. Of two names for one value, the first wins.
func (r Rules) Knowing(secrets ...Secret) Rules {
	r.Known = slices.Clip(r.Known)
	for _, secret := range secrets {
		r.Known = append(r.Known, Fingerprints(r.Salt, secret)...)
	}
	return r
}
