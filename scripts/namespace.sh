# shellcheck shell=bash
# Where tests and benchmarks run: private network, PID and mount namespaces with no route out, and
# a /tmp of their own that holds an install. A script calls enter_namespace, which starts it again
# as their PID 1, so that nothing it starts outlives it. There it calls furnish_namespace.

# shellcheck source=scripts/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# Root drops to this id, which Debian leaves unassigned.
ordinary_id=65100
subordinate_ids=1900000000:65536
# In no special range, so that only being the host's own sets it apart.
host_address=11.22.33.44

is_in_namespace() {
    [ -n "${HUTCH_STAGE-}" ] && [ $$ = 1 ]
}

# enter_namespace BUILD [ARGUMENT...]: installs BUILD, runs this script inside, and exits as it does.
enter_namespace() {
    local namespaces=(--net --pid --mount --mount-proc --kill-child)
    [ "$EUID" = 0 ] || namespaces+=(--map-current-user --keep-caps)
    [ -f "$1/cmake_install.cmake" ] || die "$1 holds no build" "run make first"
    unshare "${namespaces[@]}" true || die "this user cannot create namespaces" \
        "'$1/bin/hutch doctor' names the cause; or run this as root"

    umask 022
    HUTCH_STAGE=$(mktemp -d /tmp/hutch-stage.XXXXXX)
    export HUTCH_STAGE
    trap 'chmod -R u+rwX "$HUTCH_STAGE"; rm -rf "$HUTCH_STAGE"' EXIT
    mkdir -m 1777 "$HUTCH_STAGE/tmp"
    cmake --install "$1" --prefix "$HUTCH_STAGE/tmp/prefix" >/dev/null
    shift
    setpriv --pdeathsig KILL unshare "${namespaces[@]}" "$0" "$@"
    exit
}

# share SOURCE PATH: shows a file or folder as /tmp/PATH, wherever the caller keeps it.
share() {
    local target=$HUTCH_STAGE/tmp/$2
    mkdir -p "${target%/*}"
    if [ -d "$1" ]; then mkdir "$target"; else touch "$target"; fi
    mount --bind "$1" "$target"
}

# share_node PROGRAM: shows it as /tmp/bin/node. conda's needs the rest of its folder, and would look
# for OpenSSL's settings where it was installed, which another user cannot reach.
share_node() {
    [[ $1 = "$cache"/* ]] || { share "$1" bin/node && return; }
    share "${1%/bin/node}" node
    printf '#!/bin/sh\nOPENSSL_CONF=/dev/null exec /tmp/node/bin/node "$@"\n' |
        install -D /dev/stdin "$HUTCH_STAGE/tmp/bin/node"
    ln -s ../node/bin/npm "$HUTCH_STAGE/tmp/bin/npm"
}

# cover FILE: shows standard input in place of FILE.
cover() {
    cat >"$HUTCH_STAGE/${1##*/}"
    mount --bind "$HUTCH_STAGE/${1##*/}" "$1"
}

# furnish_namespace PATH...: also copies these paths of the checkout to /tmp/checkout, and goes there.
furnish_namespace() {
    PATH=/tmp/prefix/bin:/tmp/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin:/tmp/unpacked/bin
    ip link set lo up
    echo 443 >/proc/sys/net/ipv4/ip_unprivileged_port_start # For mocks of fixed https URLs.
    ip address add "$host_address/32" dev lo
    echo "nameserver 127.0.0.1" | cover /etc/resolv.conf
    echo "127.0.0.1 localhost $HOSTNAME" | cover /etc/hosts
    if [ "$EUID" = 0 ]; then
        cat /etc/passwd - <<<"tester:x:$ordinary_id:$ordinary_id::/tmp/user:/bin/sh" | cover /etc/passwd
        echo "tester:$subordinate_ids" | cover /etc/subuid
        echo "tester:$subordinate_ids" | cover /etc/subgid
        cat /etc/group - <<<"tester:x:$ordinary_id:" | cover /etc/group
    else
        cover /etc/subuid </dev/null # They cannot be mapped from within this namespace.
    fi
    mkdir -p "$HUTCH_STAGE/tmp/checkout"
    (cd "$top" && cp -r --parents --no-preserve=mode "$@" "$HUTCH_STAGE/tmp/checkout")
    mount --rbind "$HUTCH_STAGE/tmp" /tmp
    cd /tmp/checkout || exit
}

# run_as user|root COMMAND...: runs with a clean environment and /tmp/user or /tmp/root as HOME.
run_as() {
    local home=/tmp/$1 become=()
    if [ "$1" = user ]; then
        become=(setpriv --inh-caps -all --ambient-caps -all)
        [ "$EUID" != 0 ] || become+=(--reuid "$ordinary_id" --regid "$ordinary_id" --clear-groups)
    fi
    shift
    # Podman and skopeo want one, and the machine has none unless they are installed.
    "${become[@]}" mkdir -p "$home/.config/containers"
    echo '{"default": [{"type": "insecureAcceptAnything"}]}' >"$home/.config/containers/policy.json"
    "${become[@]}" env -i HOME="$home" PATH="$PATH" LANG=C.UTF-8 TERM="${TERM:-dumb}" \
        HUTCH_TEST_HOST_ADDRESS="$host_address" HUTCH_UNPACKED=/tmp/unpacked \
        ${HUTCH_CHROMIUM:+"HUTCH_CHROMIUM=$HUTCH_CHROMIUM"} "$@"
}
