#!/bin/sh
# Usage: display.sh XVNC WIDTHxHEIGHT NAME RFB_SOCKET
#
# Runs inside a sandbox. Becomes the X server :1, which listens only on unix sockets. Who may see and
# drive it is decided outside, so its own guards are off.
rm -rf /tmp/.X1-lock /tmp/.tX1-lock /tmp/.X11-unix/X1 "$4"
[ -d /tmp/.X11-unix ] || mkdir -m 1777 /tmp/.X11-unix

exec "$1" :1 -geometry "$2" -depth 24 -dpi 96 -desktop "$3" -nolisten tcp -noreset -s 0 -extension GLX \
    -rfbport -1 -rfbunixpath "$4" -SecurityTypes None -AlwaysShared -UseBlacklist=0 \
    -AcceptSetDesktopSize=0 -SendPrimary=0 -SetPrimary=0
