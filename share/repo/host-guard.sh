#!/bin/sh
# host-guard.sh COMMAND...: runs on the host, between upload-pack and its pack-objects COMMAND, and refuses
# commits that no branch, tag or HEAD leads to. Upload-pack checks those that a client wants. But for a
# deepening without limit it adds, unchecked, the parents of any commit that the client calls shallow.
set -eu

request=$(cat)
hidden=$(printf '%s\n' "$request" | sed -e '/^--not$/,$d' -e '/^--shallow /d' |
    git --no-replace-objects rev-list --max-count=1 --ignore-missing --stdin --not --branches --tags HEAD --)
if [ -n "$hidden" ]; then
    echo "hutch: the host gives only what its branches, tags and HEAD lead to" >&2
    exit 1
fi

# A thin pack has deltas against whatever the client claims to have, which would tell of hidden contents.
for word; do
    shift
    [ "$word" = --thin ] || set -- "$@" "$word"
done
printf '%s\n\n' "$request" | "$@"
