#!/bin/sh
# run.sh HASH MODE ACTION [ARGUMENT...], at the other end of a transport. With `install` it stores stdin as
# the guest, which must have ARGUMENT bytes. With `far` it runs the guest, or says that it lacks it.
hash=$1 mode=$2 action=$3
shift 3
machine=$(uname -m) || exit
umask 077

# A machine has other users, so there only the home folder will do.
for cache in "${XDG_CACHE_HOME:-$HOME/.cache}/hutch" /var/tmp/.hutch-cache /tmp/.hutch-cache; do
    folder=$cache/$hash-$machine/libexec/hutch
    if [ "$action" = far ] && [ -x "$folder/hutch-guest" ]; then
        exec "$folder/hutch-guest" far "$mode" "$@"
    elif [ "$action" = install ] && mkdir -p "$folder" && [ -w "$folder" ]; then
        draft=$folder/draft.$$
        cat >"$draft" && [ "$(wc -c <"$draft")" -eq "$1" ] && chmod 755 "$draft" &&
            mv -f "$draft" "$folder/hutch-guest" && exit
        rm -f "$draft"
        exit 1
    fi
    [ "$mode" = adopt ] || break
done
[ "$action" = far ] || exit 1
printf '\n{"missing": "%s"}\n' "$machine"
