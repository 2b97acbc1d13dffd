#!/usr/bin/env bash
# Has a released herma write a store, backups, a debug bundle and a restore journal, and packs them for stored_test.go.
#
# usage: make.sh HERMA NAME     (needs ssh-keygen, age-keygen, and the right to write /srv/sample)
set -euo pipefail
herma=$(realpath "$1") here=$(realpath "$(dirname "$0")")
mkdir /srv/sample
trap 'rm -rf /srv/sample' EXIT
cd /srv/sample
export HOME=$PWD HERMES_HOME=$PWD/.hermes HERMA_HOME=$PWD/store TZ=UTC
umask 077
mkdir -p .hermes/memories other
gunzip <"$here/../../../../internal/hermes/hermestest/testdata/hermes-0.9.0.db.gz" >.hermes/state.db
printf 'model:\n  default: large\n' >.hermes/config.yaml
echo MY_TOKEN=q7Rw2-sample-9xKp4Zt >.hermes/.env
printf 'Likes tea.' >.hermes/memories/MEMORY.md
printf 'Kind.' >.hermes/SOUL.md
printf 'Curt.' >other/SOUL.md
ssh-keygen -q -t ed25519 -N '' -C sample -f key
age-keygen -o age.key

"$herma" import
"$herma" rm e35365 --yes
for session in store/sessions/*; do "$herma" sign "${session##*/}" --key key; done
echo '{"tool": "terminal", "args": {"command": "git reset --hard"}}' | "$herma" guard hook call
"$herma" backup --include-secrets --output backup.tar.zst
"$herma" backup --encrypt --recipient "$(age-keygen -y age.key)" --output encrypted.tar.zst.age
env -i PATH= HOME="$HOME" HERMA_HOME="$HERMA_HOME" "$herma" debug --output bundle.tar.gz
"$herma" restore backup.tar.zst --home other --strategy replace
mv store/restores restores # the test puts them back once its own restores are done
rm key
tar --owner=0 --group=0 --numeric-owner --format=posix -czf "$here/$2.tar.gz" .
