#!/bin/sh
# Functions that list files, for given.sh and work.sh. The caller sets `skipped`: paths to leave out, each
# between line breaks.
skipped=${skipped-}
newline='
'
# The checksums of what the template and the kits put in the home and in /workspace.
# shellcheck disable=SC2034
given=$HOME/.hutch-given

is_skipped() {
    case $skipped in *"$newline$1$newline"*) return 0 ;; esac
    return 1
}

# is_cache PATH: whether a tool makes it again, wherever it lies.
is_cache() {
    case ${1##*/} in
    node_modules | __pycache__ | .venv | .tox | .nox | .cache | .*_cache | .*-cache | .eslintcache | \
        .hypothesis | .gradle | .next | .nuxt | .svelte-kit | .turbo | .pnpm-store | .npm | *.egg-info | *.pyc)
        [ ! -e "$1/.git" ]
        ;;
    *) [ -e "$1/CACHEDIR.TAG" ] || [ -e "$1/pyvenv.cfg" ] || { [ -e "$1/CMakeCache.txt" ] && [ ! -e "$1/CMakeLists.txt" ]; } ;;
    esac
}

# is_built PATH: whether a build makes it, given that git ignores it. Sources have such names too.
is_built() {
    [ ! -e "$1/.git" ] || return 1
    case ${1##*/} in
    target | build | _build | build-* | dist | out | obj | bin | coverage | .coverage | htmlcov | vendor | venv | deps | \
        .deps | .libs | .terraform) return 0 ;;
    *.o | *.a | *.d | *.lo | *.la | *.so | *.so.* | *.class | *.log | *.tsbuildinfo | *.lock | package-lock.json)
        [ -d "$1" ] || return 0
        ;;
    esac
    [ -f "$1" ] && [ -x "$1" ] && [ "$(od -An -N4 -tx1 "$1" 2>/dev/null)" = " 7f 45 4c 46" ]
}

# scan PATH [TEST]: prints the files at and below PATH, and the folders that cannot be read, but for caches
# and what passes TEST. A line break ends a name, with "?".
scan() {
    if [ -L "$1" ] || [ ! -e "$1" ] || is_skipped "$1" || is_cache "$1" || "${2-false}" "$1"; then
        return 0
    elif [ -d "$1" ] && [ -r "$1" ] && [ -x "$1" ]; then
        for entry in "$1"/.[!.]* "$1"/..?* "$1"/*; do
            scan "$entry" "${2-false}"
        done
    elif [ -f "$1" ] || [ -d "$1" ]; then
        case $1 in
        *"$newline"*) printf '%s?\n' "${1%%"$newline"*}" ;;
        */.git/index) ;; # reading a repository rewrites it
        *) printf '%s\n' "$1" ;;
        esac
    fi
}

# sum_all: prints the checksum of each path that it reads, unless that file cannot be read.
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
