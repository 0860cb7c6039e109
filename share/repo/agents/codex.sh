#!/bin/sh
# Codex takes its key from a stored login, and not from OPENAI_API_KEY. So the placeholder is stored as one,
# for as long as the secret exists and the user has not logged in.
folder=${CODEX_HOME:-$HOME/.codex}
mkdir -p "$folder"
if [ ! -e "$folder/auth.json" ] || grep -q '"hutch-openai-' "$folder/auth.json"; then
    if [ -n "${OPENAI_API_KEY-}" ]; then
        printf '{"OPENAI_API_KEY": "%s"}\n' "$OPENAI_API_KEY" >"$folder/auth.$$" &&
            mv "$folder/auth.$$" "$folder/auth.json"
    else
        rm -f "$folder/auth.json"
    fi
fi

# Its own sandbox needs user namespaces. Without them, every command that it ran would fail.
if [ ! -s "$folder/config.toml" ] && ! unshare --user true 2>/dev/null; then
    echo 'sandbox_mode = "danger-full-access"' >"$folder/config.toml"
fi
