#!/bin/sh
# Prints the folder of the clone that clone.sh made, if it is there.
for folder in /workspace/* /workspace/.[!.]*; do
    if grep -qs 'hutch-guest bridge git$' "$folder/.git/config"; then
        printf %s "$folder"
        break
    fi
done
