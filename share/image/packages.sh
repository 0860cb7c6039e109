#!/bin/sh
# Usage: packages.sh KIND
#
# Prints the packages of that kind of image, for this machine's system.
set -eu
cd "$(dirname "$0")/packages"

case $1 in
base) set -- base.txt ;;
browser) set -- base.txt browser.txt ;;
desktop) set -- base.txt browser.txt desktop.txt ;;
esac
system=debian
! grep -qE '^ID(_LIKE)?=.*ubuntu' /etc/os-release || system=ubuntu
awk -v wanted="os=$system" '/^[^#]/ && (NF == 1 || $2 == wanted) { print $1 }' "$@"
