#!/bin/sh
# clone.sh FOLDER ORIGIN OBJECT-FORMAT BRANCH [SUBMODULE...]: clones the host's repository, unless that has
# been done. An empty BRANCH stands for the caller's detached HEAD. A submodule comes after the one that
# holds it, and the Nth has the bridge git-N. Prints "cloned" if it made the clone.
set -eu
folder=$1 origin=$2 format=$3 branch=$4
shift 4
bridge="/.hutch/hutch-guest bridge"

fetch() {
    git -c fetch.unpackLimit=1 -c gc.auto=0 -c maintenance.auto=false \
        fetch --quiet --update-shallow --no-recurse-submodules "$@"
}

check_out() {
    git -c checkout.workers=0 checkout --quiet "$@" --
}

# Takes the objects with an index, in the form that host-pack.sh prints. A fetch would inflate and hash them
# all to make its own; now it has only the refs left to bring.
take_pack() (
    cd .git/objects/pack
    $bridge git-pack </dev/null >incoming
    if [ ! -s incoming ]; then
        rm incoming
        exit
    fi
    tail -n 1 incoming | {
        read -r name pack_size index_size
        tail -c "+$((pack_size + 1))" incoming | head -c "$index_size" >"pack-$name.idx"
        truncate -s "$pack_size" incoming
        mv incoming "pack-$name.pack"
    }
)

create() {
    git init --quiet --object-format="$format"
}

# connect BRIDGE: gives the repository the host's branches and tags.
connect() {
    git remote add host /host
    git config remote.host.uploadpack "$bridge $1"
    git config checkout.defaultRemote host
    git config push.autoSetupRemote true
    fetch --tags host
}

# fetch_head BRIDGE
fetch_head() {
    fetch --upload-pack="$bridge $1" host HEAD
    git update-ref refs/remotes/host/HEAD FETCH_HEAD
}

# add_submodule PATH BRIDGE
add_submodule() (
    cd "./$1/.."
    name=${1##*/}
    commit=$(git rev-parse "HEAD:./$name")
    cd "./$name"
    create
    connect "$2"
    fetch_head "$2"
    check_out --detach "$commit"
    git update-ref refs/remotes/recorded/HEAD HEAD # not the agent's work, even if only a tag leads to it
    cd ..
    git --literal-pathspecs submodule --quiet init -- "$name"
    git --literal-pathspecs submodule --quiet sync -- "$name" # gives it its origin
)

[ ! -e "$folder/.git" ] || exit 0
if [ -e "$folder" ]; then
    echo "$folder exists in the sandbox, and is not a git repository" >&2
    exit 1
fi

# The clone gets its name once it is whole.
draft=${folder%/*}/.hutch-clone
rm -rf "$draft"
mkdir "$draft"
cd "$draft"
create
take_pack
connect git
git remote add origin "$origin"
if [ -n "$branch" ]; then
    check_out --no-track -B "$branch" "refs/remotes/host/$branch"
else
    fetch_head git-worktree
    check_out --detach FETCH_HEAD
fi
number=0
for path; do
    number=$((number + 1))
    add_submodule "$path" "git-$number"
done
mv -T "$draft" "$folder"
echo cloned
