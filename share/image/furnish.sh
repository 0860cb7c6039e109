#!/bin/bash
# Usage: furnish.sh ROOT
#
# mmdebstrap's last hook: adds all that a sandbox needs, so that starting one writes nothing. The two
# texts come from hutch-image, and are those that a start would add.
set -euo pipefail
shopt -s nullglob
declare keys key_parts
eval "$HUTCH_APT_PATHS"
root=$1

chroot "$root" groupadd --gid 1000 agent
chroot "$root" useradd --uid 1000 --gid 1000 --password '*' --shell /bin/bash --create-home --no-log-init agent
chroot "$root" install -d -o agent -g agent /workspace
mkdir "$root/.hutch"
printf %s "$HUTCH_SUDOERS" >"$root/etc/sudoers.d/hutch"
chmod 440 "$root/etc/sudoers.d/hutch"
[ "$MMDEBSTRAP_MODE" = root ] || printf %s "$HUTCH_APT_ONE_ID" >"$root/etc/apt/apt.conf.d/hutch-one-id"
install -m 644 "$HUTCH_IMAGE_ASSETS/persistent.sh" "$root/etc/profile.d/hutch.sh"
# The rest of that file is for interactive shells only.
cat "$HUTCH_IMAGE_ASSETS/persistent.sh" "$root/etc/bash.bashrc" >"$root/tmp/bashrc"
cat "$root/tmp/bashrc" >"$root/etc/bash.bashrc"

# The tar sets later times back to the build's start, and fontconfig would then distrust its cache.
if [ -x "$root/usr/bin/fc-cache" ]; then
    chroot "$root" find /usr/share /usr/local/share -type d -path '*/fonts*' \
        -exec touch -d 2020-01-01 {} +
    chroot "$root" fc-cache --force --system-only
fi

# Mount points. mmdebstrap has filled two of them from the machine.
for name in hostname hosts machine-id resolv.conf; do
    install -m 644 /dev/null "$root/etc/$name"
done

# apt inside needs the sources' keys, and the machine's rules on dates, but must not learn a password.
lists=("$root"/etc/apt/sources.list.d/*)
sed -i -E 's#://[^/@ ]*@#://#g' "${lists[@]}"
mapfile -t named < <(grep -hioP 'signed-by\s*[=:]\s*\K/[^]]*' "${lists[@]}" | tr ', ' '\n' | grep ^/)
for key in "${named[@]}"; do
    [[ ! -r $key || -e $root$key ]] || install -D -m 644 "$key" "$root$key"
done
for key in "$keys" "$key_parts"*; do
    [[ ! -f $key || ! -r $key ]] || install -m 644 "$key" "$root/etc/apt/trusted.gpg.d/"
done
sed -nE '/^(Acquire::Check-(Date|Valid-Until)|APT::Default-Release) /Ip' <<<"$HUTCH_APT_SETTINGS" \
    >"$root/etc/apt/apt.conf.d/90machine"
echo "hutch: Storing the image" >&2
