#!/usr/bin/env bash
# Builds the archives of a release, and their checksums. The same commit and Go give the same bytes.
#
# usage: tools/release.sh VERSION OUT_DIR [OS/ARCH...]     (needs Go, git, GNU tar and zip)
set -euo pipefail
[[ ${1:-} =~ ^[0-9A-Za-z.+-]+$ && -n ${2:-} ]] || { sed -n 's/^# \(usage\)/\1/p' "$0" >&2; exit 2; }
version=$1
mkdir -p "$2"
out=$(realpath "$2")
targets=("${@:3}")
((${#targets[@]})) || targets=({linux,darwin,windows}/{amd64,arm64})
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export CGO_ENABLED=0 TZ=UTC LC_ALL=C
umask 022

build() { go build -trimpath -ldflags "-s -w -X main.release=$version" -o "$1" ./cmd/herma; }

mkdir -p "$work/common/completions"
build "$work/host"
for shell in bash:herma.bash zsh:_herma fish:herma.fish powershell:herma.ps1; do
  "$work/host" completion "${shell%:*}" >"$work/common/completions/${shell#*:}"
done
cp -r LICENSE README.md docs examples "$work/common"

archives=()
for target in "${targets[@]}"; do
  export GOOS=${target%/*} GOARCH=${target#*/}
  name=herma_${version}_${GOOS}_$GOARCH
  cp -r "$work/common" "$work/$name"
  build "$work/$name/"
  { # the licences of what is linked in
    echo "std $(go env GOROOT)"
    go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/herma | sort -u
  } | while read -r module dir; do
    printf '==== %s\n\n' "$module"
    find "$dir" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'notice*' -o -iname 'copying*' \) -print0 | sort -z | xargs -0r cat
    echo
  done >"$work/$name/THIRD-PARTY-LICENSES"
  chmod -R u=rwX,go=rX "$work/$name"
  find "$work/$name" -exec touch -d "@$(git log -1 --format=%ct)" {} +
  if [ "$GOOS" = windows ]; then
    archives+=("$name.zip")
    rm -f "$out/$name.zip"
    (cd "$work" && find "$name" | sort | zip -qX "$out/$name.zip" -@)
  else
    archives+=("$name.tar.gz")
    tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner -c "$name" | gzip -n >"$out/$name.tar.gz"
  fi
done
cd "$out"
sha256sum "${archives[@]}" | tee SHA256SUMS
