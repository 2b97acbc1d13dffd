package hermes

import "herma/internal/homefiles"

// A Class says what a path in a home is for.
type Class = homefiles.Class

// The classes that package homefiles describes.
const (
	Log        = homefiles.Log
	Credential = homefiles.Credential
	SignIn     = homefiles.SignIn
	Copy       = homefiles.Copy
)

// Classify is homefiles.Classify.
func Classify(name string) Class { return homefiles.Classify(name) }

// SplitProfile is homefiles.SplitProfile.
func SplitProfile(name string) (prefix, rest string) { return homefiles.SplitProfile(name) }

// IsSessionDatabase is homefiles.IsSessionDatabase.
func IsSessionDatabase(name string) bool { return homefiles.IsSessionDatabase(name) }
