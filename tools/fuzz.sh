#!/usr/bin/env bash
# Runs each fuzz target in turn. Go saves an input that fails under the package's testdata/fuzz, as a test.
#
# usage: tools/fuzz.sh [TIME_FOR_EACH [NAME_REGEX]]
set -uo pipefail
cd "$(dirname "$0")/.." || exit
status=0
while IFS=: read -r file name; do
  echo "== ${file%/*} $name"
  go test "./${file%/*}" -run '^$' -fuzz "^$name\$" -fuzztime "${1:-2m}" -fuzzminimizetime 10x </dev/null | tail -n 25 || status=1
done < <(git grep -o '^func Fuzz\w*' -- '*_test.go' | sed 's/func //' | grep -E "${2:-.}")
exit $status
