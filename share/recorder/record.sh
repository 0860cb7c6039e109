#!/bin/sh
# Usage: record.sh display|frames WIDTH HEIGHT RATE
#
# Runs inside a sandbox. Writes video to stdout until stdin ends: of the display, or of the JPEG frames
# that stdin brings. The MP4 comes in fragments of a second, so that a file cut anywhere still plays.
source=$1 width=$(($2 + $2 % 2)) height=$(($3 + $3 % 2)) rate=$4

command -v ffmpeg >/dev/null || exit 127

encode() {
    exec nice ffmpeg -hide_banner -loglevel error -probesize 32 -analyzeduration 0 -framerate "$rate" "$@" \
        -vf "scale=$width:$height:force_original_aspect_ratio=decrease:out_range=tv,pad=$width:$height" \
        -codec:v libx264 -preset ultrafast -tune zerolatency -threads 1 -pix_fmt yuv420p -g $((rate * 30)) \
        -f mp4 -movflags empty_moov+default_base_moof -frag_duration 1000000 -flush_packets 1 pipe:1
}

if [ "$source" = frames ]; then
    encode -f image2pipe -codec:v mjpeg -i pipe:0
fi

# ffmpeg ends in good order when it reads "q", but takes no notice of the end of its input.
exec 3<&0
keys=$(mktemp -u)
mkfifo "$keys" || exit
{
    cat <&3 >/dev/null
    echo q
} >"$keys" 2>/dev/null &
exec <"$keys"
rm "$keys"
encode -f x11grab -i :1
