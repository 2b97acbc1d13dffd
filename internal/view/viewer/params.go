package viewer

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
)

const (
	defaultPage = 50
	maxPage     = 200
	maxPosition = 1<<31 - 1
)

var errParameter = errors.New("bad parameter")

// Number reads a whole number from the path or the query.
func Number(r *http.Request, name string, absent, least, most int) (int, error) {
	text := cmp.Or(r.PathValue(name), r.URL.Query().Get(name))
	if text == "" {
		return absent, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%w: %s must be a whole number from %d to %d", errParameter, name, least, most)
	}
	return n, nil
}

// PageOf reads which part of a list is wanted.
func PageOf(r *http.Request) (offset, limit int, err error) {
	offset, offsetErr := Number(r, "offset", 0, 0, maxPosition-maxPage)
	limit, limitErr := Number(r, "limit", defaultPage, 1, maxPage)
	return offset, limit, errors.Join(offsetErr, limitErr)
}

// First returns at most the first n of a list.
func First[T any](list []T, n int) []T { return list[:min(n, len(list))] }
