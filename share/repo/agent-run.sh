#!/bin/sh
# Usage: SUBFOLDER PREPARATION NODE_FOLDER PROGRAM [ARGUMENT...], at the top of the repository.
# Any of the four may be empty. With no program, the agent is the shell.
if [ -n "$1" ] && ! cd "./$1" 2>/dev/null; then
    echo "hutch: this folder is not in the sandbox, so the agent starts at the top of the repository" >&2
fi
eval "$2"
PATH=${3:+$3:}$PATH
shift 3
if [ -z "$1" ]; then
    shift
    [ $# -gt 0 ] || set -- -l
    set -- "$SHELL" "$@"
fi
exec "$@"
