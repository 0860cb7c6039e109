#!/bin/sh
# Usage: setup.sh install|remove|print
#
# The AppArmor profile of the install that this script is a part of. Each install has its own, named
# after its path. The package's scripts call this, and `hutch doctor` advises it.
set -eu
here=$(dirname "$(realpath "$0")")
programs=$(realpath "$here/../../../libexec/hutch")
name=$(printf %s "${programs#/}" | tr -c 'A-Za-z0-9_-' .)
file=/etc/apparmor.d/$name

print() {
    case $programs in
    *[]\"\\*?[{}^@\&\|]* | *[[:cntrl:]]*)
        echo "hutch: an AppArmor profile cannot name $programs: install Hutch under a plainer path" >&2
        exit 1
        ;;
    esac
    sed "s|@NAME@|$name|; s|@PROGRAMS@|$programs|" "$here/profile"
}

is_enabled() {
    aa-enabled --quiet 2>/dev/null
}

case ${1-} in
print) print ;;
install)
    # An older AppArmor does not restrict user namespaces, and its service would fail on this profile.
    [ -e /etc/apparmor.d/abi/4.0 ] || exit 0
    profile=$(print)
    (umask 022 && printf '%s\n' "$profile" >"$file")
    ! is_enabled || apparmor_parser --replace --skip-cache "$file"
    ;;
remove)
    [ -e "$file" ] || exit 0
    trap 'rm -f "$file" /var/cache/apparmor/*/"$name"' EXIT
    ! is_enabled || apparmor_parser --remove "$file"
    ;;
*)
    echo "usage: $0 install|remove|print" >&2
    exit 2
    ;;
esac
