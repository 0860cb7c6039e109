#!/bin/sh
# Usage: start.sh PROGRAM SETTINGS SOCKET
#
# Runs code-server on the working directory, inside a sandbox. SETTINGS are those of a first start.
set -eu
program=$(readlink -f "$1")

# conda-forge's launcher expects its prefix to be active, for node.
if [ -x "${program%/*}/node" ]; then
    PATH=${program%/*}:$PATH
    # That node looks for this file where it was installed, and ends if it may not, as under /root.
    openssl_settings=${program%/*/*}/ssl/openssl.cnf
    [ ! -f "$openssl_settings" ] || export OPENSSL_CONF="${OPENSSL_CONF:-$openssl_settings}"
fi

data=$HOME/.local/share/code-server
if [ ! -e "$data/User/settings.json" ]; then
    mkdir -p "$data/User"
    printf %s "$2" >"$data/User/settings.json.new"
    mv "$data/User/settings.json.new" "$data/User/settings.json"
fi

mkdir -p "${3%/*}"

# These would make it open a window in another instance, or listen elsewhere.
unset VSCODE_IPC_HOOK_CLI PORT CODE_SERVER_HOST

# The gateway is the authentication. The folder is "." as some launchers split arguments at spaces.
exec "$program" --config /dev/null --auth none --socket "$3" --socket-mode 600 \
    --user-data-dir "$data" --extensions-dir "$data/extensions" \
    --disable-telemetry --disable-update-check --disable-workspace-trust \
    --disable-getting-started-override --disable-proxy --ignore-last-opened .
