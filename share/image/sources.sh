#!/bin/bash
# Usage: sources.sh ROOT
#
# mmdebstrap's first hook: gives ROOT those of the machine's apt sources that answer, and their lists.
set -euo pipefail
shopt -s nullglob
declare sources source_parts preferences preference_parts logins login_parts
eval "$HUTCH_APT_PATHS"
etc=$1/etc/apt
export APT_CONFIG=$MMDEBSTRAP_APT_CONFIG

# That file does not stay in the image, so neither does a proxy's password or a login.
cat >>"$APT_CONFIG" <<END
$HUTCH_APT_SETTINGS
Dir::Etc::netrc "$logins";
Dir::Etc::netrcparts "$login_parts";
END

for file in "$preferences" "$preference_parts"*; do
    [ ! -f "$file" ] || cp "$file" "$etc/preferences.d/"
done

# Each entry gets a file, so that one can be left out. dpkg cannot see a file: mirror from inside
# ROOT, whereas copy: brings the packages in.
count=0
for file in "$sources" "$source_parts"*.list "$source_parts"*.sources; do
    [[ -f $file && -r $file ]] || continue
    type=list separator='\n'
    [[ $file != *.sources ]] || type=sources separator=
    count=$((count + 1))
    sed -E 's/^\xef\xbb\xbf//; s/\r$//; /^\s*#/d; s/(\s)file:/\1copy:/g' "$file" |
        prefix=$etc/sources.list.d/$((100 + count)) awk -v RS="$separator" -v type="$type" \
            'NF { print >(ENVIRON["prefix"] "-" (100 + NR) "." type) }'
done

echo "hutch: Reading this machine's apt sources" >&2
apt-get update 2>&1 | sed 's/^E: /W: /' >&2 || true
# shellcheck disable=SC2016 # apt expands these
{
    answered=$(apt-get indextargets --format '$(SOURCESENTRY)' 'Created-By: Packages')
    asked=$(apt-get indextargets --no-release-info --format '$(SITE) $(SOURCESENTRY)' 'Created-By: Packages')
}
for file in "$etc"/sources.list.d/*; do
    [[ $answered != *"$file:"* ]] || continue
    rm "$file"
    if site=$(grep -m1 -F "$file:" <<<"$asked"); then
        echo "hutch: Leaving out ${site%% *}, for which apt-get update fails" >&2
    fi
done
if [ -z "$answered" ]; then
    echo "E: none of this machine's apt sources can be used" >&2
    echo "hint: see why with: sudo apt-get update" >&2
    exit 1
fi

# A wrong name would otherwise show only after the essential packages have been installed.
read -rd '' -a packages <<<"$HUTCH_IMAGE_PACKAGES" || true
if ! apt-get install --simulate -- "${packages[@]}" >&2; then
    echo "hint: each package must be in this machine's apt sources; look with: apt-cache policy NAME" >&2
    exit 1
fi
echo "hutch: Downloading and installing packages" >&2
