# shellcheck shell=bash
# Shared by the development scripts, which source it.

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/hutch-development

die() {
    printf '%s: %s\n' "${0##*/}" "$1" >&2
    [ $# -lt 2 ] || printf 'hint: %s\n' "$2" >&2
    exit 1
}

# summary PASSED FAILED SKIPPED: the last line of a run of tests.
summary() {
    if [ "$3" = 0 ]; then echo "$1 passed, $2 failed"; else echo "$1 passed, $2 failed, $3 skipped"; fi
}

is_installed() {
    [[ $(dpkg-query --show --showformat '${db:Status-Status} ' "$1" 2>/dev/null) = installed* ]]
}

# Prints what `uname -m` calls one of Debian's architectures.
machine_of() {
    case $1 in
    amd64) echo x86_64 ;;
    arm64) echo aarch64 ;;
    *) die "Hutch is built for amd64 or arm64, not for '$1'" ;;
    esac
}

other_architecture() {
    if [ "$1" = amd64 ]; then echo arm64; else echo amd64; fi
}

# cached NAME KEY_FILE FILL: prints a folder that `FILL FOLDER KEY_FILE` has filled, once for each
# content of KEY_FILE. Every checkout of this user shares it.
cached() {
    local dir
    dir=$cache/$1-$(sha256sum <"$2" | cut -c1-16)
    mkdir -p "$cache"
    (
        flock --wait 600 9 || die "another process has held $dir.lock for ten minutes"
        [ ! -e "$dir/.complete" ] || exit 0
        rm -rf "$dir"
        "$3" "$dir" "$2" >&2 9>&- || die "could not fill $dir"
        touch "$dir/.complete"
    ) 9>"$dir.lock" || return
    echo "$dir"
}

has_new_node() {
    command -v node >/dev/null && printf '%s\n' v20.19 "$(node --version)" | sort --check=quiet --version-sort
}

# Prints the path of Node, which has npm beside it. Debian 12 and Ubuntu 24.04 have one that is too old.
node_program() {
    local folder
    if ! has_new_node && command -v micromamba >/dev/null; then
        folder=$(cached nodejs "$top/scripts/conda-node.txt" install_conda_packages) && echo "$folder/bin/node"
    else
        command -v node || die "node is not installed" "scripts/install-packages test"
    fi
}

install_node_packages() {
    local node
    node=$(node_program) || return
    local PATH=${node%/*}:$PATH
    command -v npm >/dev/null || die "npm is not installed" "scripts/install-packages test"
    echo "Installing the packages of package-lock.json into $1"
    mkdir "$1" && cp "$top"/package{,-lock}.json "$1" &&
        (umask 022 && cd "$1" && npm ci --loglevel=error --ignore-scripts --no-audit --no-fund)
}

# Prints the folder that holds node_modules.
node_packages() {
    cached node "$top/package-lock.json" install_node_packages
}

# private_apt DIR ARGUMENTS...: apt-get on the machine's sources, for any user, as if nothing were
# installed. It keeps lists of its own in DIR, as the machine's may be old, and downloads to DIR/archives.
private_apt() {
    mkdir -p "$1/lists/partial" "$1/archives/partial" && touch "$1/status" &&
        apt-get -qq -o "Dir::State=$1" -o "Dir::State::status=$1/status" -o "Dir::Cache=$1" \
            -o APT::Sandbox::User=root "${@:2}"
}

download_mirror() {
    local wanted
    echo "Downloading the packages of the base image into $1"
    mapfile -t wanted < <("$top/share/image/packages.sh" base)
    (
        umask 022
        # The tests install libutempter0, which is small and has a file whose group is not root.
        private_apt "$1/apt" update &&
            private_apt "$1/apt" install --download-only --no-install-recommends '?essential' apt libutempter0 \
                "${wanted[@]}" &&
            cd "$1" && mv apt/archives/*.deb . && rm -r apt &&
            for file in *[%+~]*; do mv "$file" "${file//[%+~]/-}"; done &&
            dpkg-scanpackages . >Packages 2>/dev/null
    )
}

# Prints a flat apt repository from which `image build base` can be run.
apt_mirror() {
    cached mirror "$top/share/image/packages/base.txt" download_mirror
}

# Each program finds the machine's libraries first, and then those that were unpacked with it.
write_launcher() {
    local libraries
    libraries=lib/$(uname -m)-linux-gnu
    install -D /dev/stdin "$1/bin/${2##*/}" <<END
#!/bin/sh
root=\${0%/*}/../root
LD_LIBRARY_PATH=/usr/$libraries:\$root/usr/$libraries:\$root/$libraries exec "\$root/$2" "\$@"
END
}

unpack_packages() {
    local wanted name file
    echo "Unpacking the packages of ${2#"$top"/} into $1"
    mapfile -t wanted <"$2"
    (
        umask 022
        private_apt "$1/apt" update &&
            private_apt "$1/apt" install --download-only --no-install-recommends "${wanted[@]}" || exit
        for file in "$1"/apt/archives/*.deb; do dpkg-deb --extract "$file" "$1/root" || exit; done
        for name in "${wanted[@]}"; do
            for file in $(dpkg-deb --fsys-tarfile "$1/apt/archives/${name}_"*.deb | tar -t | grep -E '^\./usr/s?bin/.'); do
                write_launcher "$1" "${file#./}" || exit
            done
        done
        rm -r "$1/apt"
    )
}

# Prints a folder whose bin has the programs that come with a service, or that clash with Docker's, and so are
# never installed. It goes last on PATH, so that the machine's own are used where it has them.
unpacked_folder() {
    cached unpacked "$top/scripts/unpacked-packages.txt" unpack_packages
}

install_conda_packages() {
    echo "Installing the packages of ${2#"$top"/} into $1"
    (umask 022 && micromamba create --quiet --yes --prefix "$1" --channel conda-forge --file "$2")
}

# Prints a folder whose bin has a Python with the linters and the SDK's dependencies. Without
# micromamba that is the active virtual environment, or else an empty one.
python_folder() {
    if command -v micromamba >/dev/null; then
        cached conda "$top/scripts/conda-tools.txt" install_conda_packages
    else
        mkdir -p "$cache/empty" && echo "${VIRTUAL_ENV:-$cache/empty}"
    fi
}

# Prints a folder that holds bin/code-server and all that it needs, or else an empty one.
code_server_folder() {
    local program
    if command -v micromamba >/dev/null; then
        cached code-server "$top/scripts/conda-code-server.txt" install_conda_packages
    elif program=$(command -v "${HUTCH_CODE_SERVER:-code-server}"); then
        dirname "$(dirname "$(realpath "$program")")"
    else
        mkdir -p "$cache/empty" && echo "$cache/empty"
    fi
}

# Prints a folder whose bin has Kubernetes and etcd, or else an empty one, for those on PATH to be used.
kubernetes_folder() {
    if command -v micromamba >/dev/null; then
        cached kubernetes "$top/scripts/conda-kubernetes.txt" install_conda_packages
    else
        mkdir -p "$cache/empty" && echo "$cache/empty"
    fi
}

# Prints those of the tools above whose tests are to be skipped. In CI there are none: the tests fail.
lacking_tools() {
    local tools=()
    if [ -z "${CI-}" ] && ! command -v micromamba >/dev/null; then
        has_new_node || tools+=(node-20)
        [ -e "$(code_server_folder)/bin/code-server" ] || tools+=(code-server)
        "$(python_folder)/bin/python" -c 'import httpx, pip, playwright, setuptools' 2>/dev/null ||
            tools+=(python-packages)
        [ "$EUID" != 0 ] || command -v kubelet >/dev/null || tools+=(kubernetes)
    fi
    echo "${tools[*]}"
}
