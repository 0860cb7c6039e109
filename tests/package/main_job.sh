#!/bin/bash
# What a user does after installing the package. tests/package/run starts it, with no network.
set -euo pipefail
trap 'echo "main_job.sh: line $LINENO failed: $BASH_COMMAND" >&2' ERR

# has TEXT: passes its input on, which must hold TEXT.
has() {
    local input
    input=$(cat)
    echo "${input:0:1500}"
    [[ $input = *"$1"* ]]
}

echo "== doctor, as $(id -un)"
[ "$EUID" != 0 ]
hutch doctor | has "ok      chromium"

echo "== commands and files"
hutch run -- id -un | has agent
hutch start work
mkdir site
echo '<title>Packaged</title><h1>Served inside a sandbox</h1>' >site/index.html
hutch cp site work:
hutch cp work:site/index.html back.html
cmp site/index.html back.html

echo "== a browser, on a page that is served inside"
hutch exec work --detach -- python3 -m http.server --bind 127.0.0.1 --directory site 8000
hutch exec work --timeout 60s -- bash -c 'until : </dev/tcp/127.0.0.1/8000; do sleep 0.1; done 2>/dev/null'
hutch browser start --session-id work --url http://127.0.0.1:8000/
hutch call work browser_read | has "Served inside a sandbox"
hutch screenshot work -o package-browser.png
hutch browser stop work

echo "== a desktop"
hutch desktop start --session-id work
hutch browser start --session-id work --url http://127.0.0.1:8000/
hutch call work browser_read | has Packaged
hutch screenshot work -o package-desktop.png

echo "== MCP"
coproc mcp { hutch mcp work; }
ask() {
    local answer
    echo "{\"jsonrpc\": \"2.0\", $1}" >&"${mcp[1]}"
    read -r -t 60 answer <&"${mcp[0]}"
    has "$2" <<<"$answer"
}
ask '"id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18", "capabilities": {},'\
' "clientInfo": {"name": "test", "version": "1"}}' serverInfo
ask '"id": 2, "method": "tools/call", "params": {"name": "shell_exec", "arguments": {"command": "expr 1234 + 4321"}}' 5555
input=${mcp[1]}
exec {input}>&-
wait

echo "== the manual, completion, the unit and the other architecture's guest"
man hutch | grep -F "hutch browser start"
hutch --complete exec "" | has work
ls /usr/lib/systemd/user/hutch.service /usr/libexec/hutch/*/hutch-{guest,x11}

hutch rm work
[ "$(hutch ls --json)" = "[]" ]
