package web

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"herma/internal/report"
)

const (
	defaultPage = 50
	maxPage     = 200
	maxPosition = 1<<31 - 1
)

var errParameter = errors.New("bad parameter")

// number reads a whole number from the path or the query.
func number(r *http.Request, name string, absent, least, most int) (int, error) {
	text := r.PathValue(name)
	if text == "" {
		text = r.URL.Query().Get(name)
	}
	if text == "" {
		return absent, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%w: %s must be a whole number from %d to %d", errParameter, name, least, most)
	}
	return n, nil
}

// pageOf reads which part of a list is wanted.
func pageOf(r *http.Request) (offset, limit int, err error) {
	offset, offsetErr := number(r, "offset", 0, 0, maxPosition-maxPage)
	limit, limitErr := number(r, "limit", defaultPage, 1, maxPage)
	return offset, limit, errors.Join(offsetErr, limitErr)
}

func filterOf(r *http.Request) report.Filter {
	query := r.URL.Query()
	return report.Filter{Source: query.Get("source"), Profile: query.Get("profile"), Host: query.Get("host"),
		Model: query.Get("model"), Project: query.Get("project")}
}

func first[T any](list []T, n int) []T { return list[:min(n, len(list))] }
