#!/bin/sh
# work.sh FOLDER LIMIT: prints the number of changed files, the number of stashes, and then up to LIMIT
# commits that did not come from the host's branches, a line each. Prints nothing if FOLDER is missing.
set -eu

[ -e "$1" ] || exit 0
cd "$1"

# Each output is assigned first, as a failure within a pipeline would pass for "nothing".
worktrees=$(git worktree list --porcelain)
changes=$(printf '%s\n' "$worktrees" | sed -n 's/^worktree //p' | while IFS= read -r tree; do
    [ ! -e "$tree" ] ||
        git -C "$tree" --no-optional-locks status --porcelain --untracked-files=normal --ignore-submodules=none ||
        exit
done)
stashes=$(git stash list --format=%H && git submodule --quiet foreach --recursive git stash list --format=%H)

count() {
    printf '%s' "$1" | grep -c '' || true
}

count "$changes"
count "$stashes"
git rev-list --max-count="$2" --exclude=refs/stash --exclude='refs/remotes/*' --all --not --remotes=host --
# The host's remote does not reach submodules, so their commits are safe only once they have been pushed.
git submodule --quiet foreach --recursive git rev-list --max-count="$2" HEAD --branches --not --remotes --
