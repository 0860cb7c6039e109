#!/bin/sh
# host-pack.sh SCRATCH: runs on the host, in a git folder, and reads no input. Prints a pack of all that the
# branches and tags lead to, its index, and then a line of its own: NAME PACK-SIZE INDEX-SIZE. Prints nothing
# for a shallow repository, whose boundary only a fetch can carry.
set -eu
scratch=$1
export GIT_DIR=.

shallow=$(git rev-parse --is-shallow-repository)
tips=$(git rev-parse --branches --tags)
if [ "$shallow" = true ] || [ -z "$tips" ]; then
    exit 0
fi

# A call that is killed cannot clean up, so all use the same folder.
trap 'rm -rf "$scratch"' EXIT
rm -rf "$scratch"
mkdir "$scratch" "$scratch/info" "$scratch/pack"

# Git drafts a pack in the object folder, and the user's must stay as it is.
git rev-parse --path-format=absolute --git-path objects >"$scratch/info/alternates"
name=$(printf '%s\n' "$tips" | GIT_OBJECT_DIRECTORY=$scratch git -c core.fsync=none -c pack.packSizeLimit=0 \
    pack-objects --quiet --revs --window=0 --delta-base-offset "$scratch/new")
pack=$scratch/new-$name
cat "$pack.pack" "$pack.idx"
printf '\n%s %d %d\n' "$name" "$(wc -c <"$pack.pack")" "$(wc -c <"$pack.idx")"
