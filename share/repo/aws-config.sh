#!/bin/sh
# Usage, inside: aws-config.sh [NAME REGION OUTPUT]...
#
# Rewrites Hutch's block of the AWS configuration, and keeps the rest.
set -eu
file=${AWS_CONFIG_FILE:-$HOME/.aws/config}
begin='# From here on, "hutch repo setup" rewrites this file.'
end='# Up to here.'

mkdir -p "$(dirname "$file")"
touch "$file"
kept=$(sed "/^$begin/,/^$end/d" "$file")
{
    [ -z "$kept" ] || printf '%s\n' "$kept"
    echo "$begin"
    while [ $# -gt 0 ]; do
        if [ "$1" = default ]; then echo '[default]'; else echo "[profile $1]"; fi
        echo "region = $2"
        echo "output = $3"
        # A bridge reads its input, which here is that of the program that wants credentials.
        echo "credential_process = /bin/sh -c \"exec /.hutch/hutch-guest bridge aws-$1 </dev/null\""
        shift 3
    done
    echo "$end"
} >"$file.new"
mv "$file.new" "$file"
