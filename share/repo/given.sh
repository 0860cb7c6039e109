#!/bin/sh
# given.sh SKIPPED, after scan.sh: records what a new sandbox holds, to tell it from the agent's work later.
# A file that is missing from the record counts as work, so one that cannot be read is no failure.
# shellcheck disable=SC2154,SC2034
set -eu
skipped=$1$given$newline

sums=$({ scan /workspace && scan "$HOME"; } | sum_all 2>/dev/null)
printf '%s\n' "$sums" >"$given"
