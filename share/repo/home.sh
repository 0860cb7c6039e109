#!/bin/sh
# home.sh [PATH...], after scan.sh: describes the home, a line for each fact.
#
#   home PATH          first, where it is
#   given SUM  PATH    a file of the template's or a kit's that nobody has changed
#   filled PATH        one of the PATHs, which is in the home, and a file or a folder with something in it
# shellcheck disable=SC2154
set -eu

printf 'home %s\n' "$HOME"
for path; do
    case $path/ in
    "$HOME"/*) [ -z "$(ls -A "$path" 2>/dev/null)" ] || printf 'filled %s\n' "$path" ;;
    esac
done
[ -e "$given" ] || exit 0
sed -n "s|^[0-9a-f]*  \($HOME/\)|\1|p" "$given" | sum_all 2>/dev/null | grep -axFf "$given" | sed 's/^/given /'
