#!/bin/sh
# Usage: display.sh XVNC WIDTHxHEIGHT NAME RFB_SOCKET
#
# Runs inside a sandbox. Becomes the X server :1, which listens only on unix sockets. Who may see and
# drive it is decided outside, so its own guards are off, but for a cookie if COOKIE_FILE names its place.
if [ -n "${COOKIE_FILE-}" ]; then
    # Others live here too, and a folder that is mounted has the sockets of another machine.
    if grep -q '/tmp/\.X11-unix/X1$' /proc/net/unix ||
        { [ -e /tmp/.X11-unix/X1 ] && grep -q ' /tmp/\.X11-unix ' /proc/self/mountinfo; }; then
        echo "another X server has the display :1" >&2
        exit 1
    fi
    # One entry for any address and display. Each field follows its 16-bit length.
    rm -f "$COOKIE_FILE"
    (umask 077 && {
        printf '\377\377\000\000\000\000\000\022MIT-MAGIC-COOKIE-1\000\020' && head -c 16 /dev/urandom
    } >"$COOKIE_FILE") || exit
fi
rm -rf /tmp/.X1-lock /tmp/.tX1-lock /tmp/.X11-unix/X1 "$4"
[ -d /tmp/.X11-unix ] || mkdir -m 1777 /tmp/.X11-unix
[ -d "${4%/*}" ] || mkdir -p "${4%/*}"

exec "$1" :1 -geometry "$2" -depth 24 -dpi 96 -desktop "$3" -nolisten tcp -noreset -s 0 -extension GLX \
    -rfbport -1 -rfbunixpath "$4" -SecurityTypes None -AlwaysShared -UseBlacklist=0 \
    -AcceptSetDesktopSize=0 -SendPrimary=0 -SetPrimary=0 ${COOKIE_FILE:+-auth "$COOKIE_FILE"}
