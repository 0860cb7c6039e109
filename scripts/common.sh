# shellcheck shell=bash
# Shared by the development scripts, which source it.

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/hutch-development

die() {
    printf '%s: %s\n' "${0##*/}" "$1" >&2
    [ $# -lt 2 ] || printf 'hint: %s\n' "$2" >&2
    exit 1
}

# cached NAME KEY_FILE FILL: prints a folder that FILL has filled, once for each content of
# KEY_FILE. Every checkout of this user shares it.
cached() {
    local dir
    dir=$cache/$1-$(sha256sum <"$2" | cut -c1-16)
    mkdir -p "$cache"
    (
        flock --wait 600 9 || die "another process has held $dir.lock for ten minutes"
        [ ! -e "$dir/.complete" ] || exit 0
        rm -rf "$dir"
        "$3" "$dir" >&2 9>&- || die "could not fill $dir"
        touch "$dir/.complete"
    ) 9>"$dir.lock" || return
    echo "$dir"
}

install_node_packages() {
    echo "Installing the packages of package-lock.json into $1"
    mkdir "$1" && cp "$top"/package{,-lock}.json "$1" &&
        (umask 022 && cd "$1" && npm ci --ignore-scripts --no-audit --no-fund)
}

# Prints the folder that holds node_modules.
node_packages() {
    cached node "$top/package-lock.json" install_node_packages
}
