#!/bin/sh
# given.sh SKIPPED, after scan.sh: records what a new sandbox holds, to tell it from the agent's work later.
# A file that is missing from the record counts as work, so one that cannot be read is no failure.
# shellcheck source=share/repo/scan.sh disable=SC2154,SC2034
set -eu
skipped=$1$given$newline

sum_all() {
    set --
    while IFS= read -r path; do
        set -- "$@" "$path"
        if [ $# -eq 200 ]; then
            md5sum "$@" || true
            set --
        fi
    done
    [ $# -eq 0 ] || md5sum "$@" || true
}

sums=$({ scan /workspace && scan "$HOME"; } | sum_all 2>/dev/null)
printf '%s\n' "$sums" >"$given"
