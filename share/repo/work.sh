#!/bin/sh
# work.sh LIMIT MOUNTS CLONE MOUNTED PLACE..., after scan.sh and reflog.sh: prints what may be only in this
# sandbox, a line each, and up to LIMIT lines at a time. MOUNTS is as `skipped`. CLONE is the private clone,
# and MOUNTED the host's checkout; either may be empty. A PLACE is "workspace", "home" or "system".
#
#   changed PATH                    tracked, and changed, staged or deleted
#   file PATH                       any other, such as one that is ignored or outside the repository
#   commit ID PARENTS<tab>SUBJECT   on a branch
#   loose ID PARENTS<tab>SUBJECT    on no branch
#   stash ID <tab>SUBJECT
#   tag ID NAME                     annotated; all of them, as the host has to tell which are its own
#   nested ID <tab>GIT-FOLDER       a submodule's commit
#   nested-stash ID <tab>GIT-FOLDER
#
# Git's output goes through files, as a failure within a pipeline would pass for "nothing".
# shellcheck disable=SC2154
set -eu
limit=$1 skipped=$2/workspace/.hutch-clone$newline clone=$3 mounted=$4
shift 4
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

label() {
    head -n "$limit" | sed "s/^/$1 /"
}

# list_status OPTION...: writes "XY PATH" lines to $scratch/status.
list_status() {
    git -c core.fsmonitor=false -c core.untrackedCache=false -c core.fileMode=true -c core.sparseCheckout=false \
        --work-tree=. --no-optional-locks status --porcelain -z --no-renames "$@" >"$scratch/raw"
    tr '\n\0' '?\n' <"$scratch/raw" >"$scratch/status"
}

# each_status FUNCTION CODE: calls it with each absolute path that has that code.
each_status() {
    sed -n "s/^$2 //p" "$scratch/status" | while IFS= read -r path; do
        "$1" "$PWD/${path%/}"
    done
}

print_path() {
    printf '%s\n' "$1"
}

scan_untracked() {
    if [ -L "$1" ] || [ ! -e "$1" ]; then print_path "$1"; else scan "$1"; fi
}

# Git lists the files of a build folder one by one if it tracks something there, such as a .gitkeep.
scan_ignored() {
    folder=${1%/*}
    if [ ! -e "$1" ] && [ ! -L "$1" ]; then
        print_path "$1"
    elif [ "$folder" = "$PWD" ] || [ "${1#"$folder"/.env}" != "$1" ] || ! is_built "$folder"; then
        scan "$1" is_built
    fi
}

# A new index has none of the flags and cached times that can hide an edit.
list_files() (
    list_status --untracked-files=no --ignore-submodules=dirty
    each_status print_path .. | label changed
    tree=$(git rev-parse --quiet --verify HEAD || echo --empty)
    export GIT_INDEX_FILE="$scratch/index"
    rm -f "$GIT_INDEX_FILE"
    git -c core.fsmonitor=false -c core.ignoreStat=false -c core.splitIndex=false -c core.sparseCheckout=false \
        read-tree "$tree"
    list_status --untracked-files=normal --ignored=matching --ignore-submodules=all
    each_status scan_untracked '??' | label file
    each_status print_path '.[MT]' | label file
    each_status scan_ignored '!!' | label file
)

# list_worktree FOLDER: its files, and those of its submodules.
list_worktree() (
    cd "$1"
    list_files
    git ls-files --stage -z >"$scratch/raw"
    submodules=$(tr '\0' '\n' <"$scratch/raw" | sed -n 's/^160000 [0-9a-f]* ..//p')
    while IFS= read -r path; do
        if [ -n "$path" ] && [ -e "$path/.git" ]; then
            list_worktree "$PWD/$path"
            [ -f "$path/.git" ] || list_submodule "$PWD/$path/.git"
        elif [ -n "$path" ]; then
            scan "$PWD/$path" | label file
        fi
    done <<END
$submodules
END
)

# list_made LOG-OPTION...: the commits that only a reflog may still lead to.
list_made() {
    git for-each-ref --format='%(refname)' refs/heads >"$scratch/refs"
    for log in logs/HEAD worktrees/*/logs/HEAD; do
        head=${log%logs/HEAD}HEAD
        if [ -s "$log" ] && git rev-parse --quiet --verify "$head" >/dev/null; then
            print_path "$head"
        elif [ -s "$log" ]; then
            # Git reads no reflog of a HEAD whose branch has no commit yet.
            sed -n 's/^[0-9a-f]* \([0-9a-f]*\) .*	commit: .*/\1/p' "$log" >&3
        fi
    done 3>"$scratch/made" >>"$scratch/refs"
    while IFS= read -r ref; do
        git log --walk-reflogs --no-show-signature --format='%H %T %gs' "$ref" -- >"$scratch/raw"
        tac "$scratch/raw" >"$scratch/log"
        judge_reflog <"$scratch/log"
    done <"$scratch/refs" >>"$scratch/made"
    [ ! -s "$scratch/made" ] || list_commits "$@" --ignore-missing --stdin --not --remotes <"$scratch/made"
}

list_commits() {
    git log --no-show-signature --topo-order --max-count="$limit" "$@" --
}

list_stashes() {
    ! git rev-parse --quiet --verify refs/stash >/dev/null || git log --walk-reflogs --no-show-signature "$@" refs/stash --
}

# enter GIT-FOLDER: core.worktree may name a folder that has gone.
enter() {
    cd "$1"
    export GIT_DIR=. GIT_WORK_TREE=.
}

# list_modules FOLDER: the git folders that git keeps for submodules, checked out or not.
list_modules() {
    for module in "$1"/* "$1"/.[!.]*; do
        if [ -f "$module/HEAD" ]; then
            list_submodule "$module"
        elif [ -d "$module" ] && [ ! -L "$module" ]; then
            list_modules "$module"
        fi
    done
}

list_all_modules() {
    for modules in "$PWD/modules" "$PWD"/worktrees/*/modules; do
        list_modules "$modules"
    done
}

# The host's remote does not reach submodules, so their commits are safe only once they have been pushed.
list_submodule() (
    enter "$1"
    where=$(print_path "$1" | sed 's/%/%%/g')
    list_commits --format="nested %H %x09$where" --ignore-missing HEAD --branches --not --remotes
    list_made --format="nested %H %x09$where"
    list_stashes --format="nested-stash %H %x09$where"
    list_all_modules
)

list_history() (
    enter "$clone/.git"
    list_commits --format='commit %H %P%x09%s' --branches --not --remotes=host
    list_commits --format='loose %H %P%x09%s' --exclude=refs/stash --exclude='refs/remotes/*' --all \
        --not --remotes=host --branches
    list_made --format='loose %H %P%x09%s'
    list_stashes --format='stash %H %x09%s'
    git for-each-ref --format='%(objecttype) %(objectname) %(refname:lstrip=2)' refs/tags >"$scratch/raw"
    sed -n '/^tag /p' "$scratch/raw"
    list_all_modules
)

is_mounted() {
    until [ -z "$1" ] || is_skipped "$1"; do
        set -- "${1%/*}"
    done
    [ -n "$1" ]
}

is_older() {
    # shellcheck disable=SC3013 # every shell has it
    if [ -d "$1" ]; then [ ! -r "$1" ]; else [ ! "$1" -nt "$given" ]; fi
}

# The home's hidden entries are settings, logins and caches. Elsewhere on an image, what is not a place for
# packages counts if it is newer than the sandbox.
scan_place() {
    case $1 in
    workspace) scan /workspace ;;
    home)
        skipped=$skipped$HOME/go/pkg$newline$HOME/go/bin$newline
        for top in "$HOME"/*; do scan "$top"; done
        ;;
    system)
        skipped=$skipped$HOME$newline
        for top in /*; do
            case $top in
            /bin | /boot | /dev | /etc | /lib* | /nix | /opt | /proc | /run | /sbin | /sys | /tmp | /usr | /var | /workspace) ;;
            *) [ ! -e "$given" ] || scan "$top" is_older ;;
            esac
        done
        ;;
    esac
}

# In direct mode git may be missing or broken. A worktree's files then count like any others.
if [ -n "$clone" ] && [ -e "$clone" ]; then
    git -C "$clone" --git-dir=.git worktree list --porcelain >"$scratch/worktrees"
    list_history
elif [ -z "$mounted" ] || ! git -C "$mounted" worktree list --porcelain >"$scratch/worktrees" 2>/dev/null; then
    : >"$scratch/worktrees"
fi
sed -n 's/^worktree //p' "$scratch/worktrees" | while IFS= read -r folder; do
    [ ! -e "$folder/.git" ] || is_mounted "$folder" || print_path "$folder"
done >"$scratch/own"
skipped=$skipped$(cat "$scratch/own")$newline
while IFS= read -r worktree; do
    list_worktree "$worktree" </dev/null
done <"$scratch/own"

{ echo / && md5sum -c "$given" 2>/dev/null | sed -n 's/: OK$//p'; } >"$scratch/unchanged"
for place; do
    scan_place "$place"
done | grep -avxFf "$scratch/unchanged" | label file
