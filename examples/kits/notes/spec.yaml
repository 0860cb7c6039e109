# hutch start work --kit examples/kits/notes --kit-arg author=Ada
schemaVersion: "2"
kind: mixin
name: notes
description: A `note` command, and a web server for what it writes. Needs python3.

args:
  author:
    default: agent
    pattern: '[\w .-]{1,40}'
    description: Who signs the notes

environment:
  variables:
    NOTES_AUTHOR: "${{ kit.args.author }}"

ports:
  - container: 8000
    name: notes

setup:
  install:
    - command: date -u +"Begun on %F" > ~/.notes-begun
      user: "1000"
      description: Record the date
  startup:
    - command: [python3, -m, http.server, "8000", --bind, 127.0.0.1]
      background: true
      description: Serve the workspace

agentInstructions:
  content: |
    Record each decision with `note TEXT`. Earlier ones are in /workspace/notes/log.md.
