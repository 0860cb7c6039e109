#!/bin/sh
# run.sh HASH MODE ACTION [ARGUMENT...], at the other end of a transport. With `install` it stores stdin as
# the guest, which must have ARGUMENT bytes. With `far` it runs the guest, or says that it lacks it.
hash=$1 mode=$2 action=$3
shift 3
system=$(uname -sm) || exit
machine=${system##* }
[ "${system% *}" = Linux ] || { echo "Hutch needs Linux, and this is $system" >&2 && exit 1; }
umask 077

# Guests that nothing has attached to for a week. One that still runs does not need its file.
clear_old() {
    find "$cache"/????????????????????????-* -prune -type d -mtime +7 -exec rm -rf {} + 2>/dev/null
}

# Makes the draft. Each of several installs at once renames a whole file into place.
can_run_here() {
    draft=$folder/draft.$$
    mkdir -p "$folder" && touch "$draft" && chmod 755 "$draft" && [ -x "$draft" ] && return
    rm -f "$draft"
    return 1
}

# A machine has other users, so there only the home folder will do.
home=${XDG_CACHE_HOME:-$HOME/.cache}/hutch
for cache in "$home" /var/tmp /tmp; do
    if [ "$cache" != "$home" ]; then
        cache=$cache/.hutch-cache-$(id -u)
        [ "$action" = far ] || mkdir "$cache" 2>/dev/null
        if [ -h "$cache" ] || [ ! -O "$cache" ]; then continue; fi # Another user may have put it there.
    fi
    folder=$cache/$hash-$machine/libexec/hutch
    if [ "$action" = far ] && [ -x "$folder/hutch-guest" ]; then
        [ "$2" != attach ] || touch -c "$cache/$hash-$machine" 2>/dev/null
        exec "$folder/hutch-guest" far "$mode" "$@"
    elif [ "$action" = install ] && can_run_here 2>/dev/null; then
        clear_old
        cat >"$draft" && [ "$(wc -c <"$draft")" -eq "$1" ] && mv -f "$draft" "$folder/hutch-guest" && exit
        rm -f "$draft"
        exit 1
    fi
    [ "$mode" = adopt ] || break
done

# Podman loses the output of a command that leaves its input unread.
if [ "$action" = install ]; then
    head -c "$1" >/dev/null
    [ "$mode" != adopt ] || home="$home, /var/tmp or /tmp"
    echo "cannot write to $home, or run programs from there" >&2
    exit 1
fi
[ "$2" = attach ] || read -r _
printf '\n{"missing": "%s"}\n' "$machine"
