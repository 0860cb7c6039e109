#!/bin/sh
# identity.sh NAME EMAIL: gives git the user's identity. Prints "no git" if there is none to give it to.
set -eu

if ! command -v git >/dev/null; then
    echo "no git"
    exit
fi
[ -z "$1" ] || git config --global --replace-all -- user.name "$1"
[ -z "$2" ] || git config --global --replace-all -- user.email "$2"
