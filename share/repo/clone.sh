#!/bin/sh
# clone.sh FOLDER ORIGIN OBJECT-FORMAT BRANCH: clones the host's repository, unless that has been done.
# An empty BRANCH stands for the caller's detached HEAD.
set -eu
folder=$1 origin=$2 format=$3 branch=$4
bridge="/.hutch/hutch-guest bridge"

[ ! -e "$folder/.git" ] || exit 0
if [ -e "$folder" ]; then
    echo "$folder exists in the sandbox, and is not a git repository" >&2
    exit 1
fi

# The clone gets its name once it is whole.
draft=${folder%/*}/.hutch-clone
rm -rf "$draft"
git init --quiet --object-format="$format" "$draft"
cd "$draft"
git remote add origin "$origin"
git remote add host /host
git config remote.host.uploadpack "$bridge git"
git config checkout.defaultRemote host
git config push.autoSetupRemote true

fetch() {
    git -c fetch.unpackLimit=1 -c gc.auto=0 -c maintenance.auto=false fetch --quiet --update-shallow "$@"
}

fetch --tags host
if [ -n "$branch" ]; then
    set -- --no-track -B "$branch" "refs/remotes/host/$branch"
else
    fetch --upload-pack="$bridge git-worktree" host HEAD
    git update-ref refs/remotes/host/HEAD FETCH_HEAD
    set -- --detach FETCH_HEAD
fi
git -c checkout.workers=0 checkout --quiet "$@" --
mv -T "$draft" "$folder"
