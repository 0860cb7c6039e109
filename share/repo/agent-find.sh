#!/bin/sh
# Usage: PROGRAM. Prints "yes" if the sandbox has it.
if command -v "$1" >/dev/null; then
    printf yes
fi
