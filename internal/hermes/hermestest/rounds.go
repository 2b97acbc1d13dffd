package hermestest

import (
	"cmp"
	"os"
	"strconv"
)

// Rounds is how often a seeded test repeats: the number in HERMA_ROUNDS, or else its own quick default.
func Rounds(byDefault int) int {
	rounds, _ := strconv.Atoi(os.Getenv("HERMA_ROUNDS"))
	return cmp.Or(rounds, byDefault)
}
