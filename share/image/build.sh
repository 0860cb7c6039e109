#!/bin/sh
# Usage: build.sh root|fakechroot KIND [PACKAGE...]
#
# Writes an image's root filesystem to stdout as a tar, working in TMPDIR. hutch-image reads stderr:
# "hutch: " begins a line for the user, "hint: " the way out of a failure, and "E: " its cause.
set -eu
HUTCH_IMAGE_ASSETS=$(dirname "$0")
HUTCH_IMAGE_PACKAGES=$("$HUTCH_IMAGE_ASSETS/packages.sh" "$2")
mode=$1
shift 2
HUTCH_IMAGE_PACKAGES="$HUTCH_IMAGE_PACKAGES $*"

# mmdebstrap replaces APT_CONFIG, so the machine's settings are read now.
HUTCH_APT_SETTINGS=$(apt-config dump --no-empty Acquire APT::Default-Release)
HUTCH_APT_PATHS=$(apt-config shell sources Dir::Etc::SourceList/f source_parts Dir::Etc::SourceParts/d \
    preferences Dir::Etc::Preferences/f preference_parts Dir::Etc::PreferencesParts/d \
    keys Dir::Etc::Trusted/f key_parts Dir::Etc::TrustedParts/d \
    logins Dir::Etc::netrc/f login_parts Dir::Etc::netrcparts/d)
export HUTCH_IMAGE_ASSETS HUTCH_IMAGE_PACKAGES HUTCH_APT_SETTINGS HUTCH_APT_PATHS

# In a namespace with one id a real chown gives EINVAL, and fakeroot forgives only EPERM.
export FAKEROOTDONTTRYCHOWN=1

# With no suite it takes sources from stdin, which is empty: the first hook supplies and fetches them.
# The package lists stay, so that `apt-get install` works at once.
exec mmdebstrap --verbose --mode="$mode" --variant=apt --format=tar \
    --skip=update,cleanup/apt/lists --include="$HUTCH_IMAGE_PACKAGES" \
    --aptopt="$HUTCH_IMAGE_ASSETS/apt.conf" --dpkgopt="$HUTCH_IMAGE_ASSETS/dpkg.cfg" \
    --setup-hook="$HUTCH_IMAGE_ASSETS/sources.sh" \
    --customize-hook="$HUTCH_IMAGE_ASSETS/furnish.sh" </dev/null
