# shellcheck shell=sh disable=SC1091
[ ! -r /etc/sandbox-persistent.sh ] || . /etc/sandbox-persistent.sh
