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

# A machine has other users, so there only the home folder will do.
for cache in "${XDG_CACHE_HOME:-$HOME/.cache}/hutch" /var/tmp/.hutch-cache /tmp/.hutch-cache; do
    folder=$cache/$hash-$machine/libexec/hutch
    if [ "$action" = far ] && [ -x "$folder/hutch-guest" ]; then
        [ "$2" != attach ] || touch -c "$cache/$hash-$machine" 2>/dev/null
        exec "$folder/hutch-guest" far "$mode" "$@"
    elif [ "$action" = install ] && mkdir -p "$folder" && [ -w "$folder" ]; then
        clear_old
        draft=$folder/draft.$$ # Each of several installs at once renames a whole file into place.
        cat >"$draft" && [ "$(wc -c <"$draft")" -eq "$1" ] && chmod 755 "$draft" &&
            mv -f "$draft" "$folder/hutch-guest" && exit
        rm -f "$draft"
        exit 1
    fi
    [ "$mode" = adopt ] || break
done
[ "$action" = far ] || { echo "cannot write to $cache" >&2 && exit 1; }
printf '\n{"missing": "%s"}\n' "$machine"
