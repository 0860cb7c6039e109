#!/bin/sh
# Usage: volume.sh PATH MODE. Makes a kit's volume: a folder that belongs to agent.
set -e
mkdir -p "$1"
[ "$(id -u)" = 1000 ] || chown agent:agent "$1"
chmod "$2" "$1"
