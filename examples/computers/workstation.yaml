# A desktop with an editor open, and VS Code, on this file's folder. The mount is why it needs --trust.
#
#   hutch start -f examples/computers/workstation.yaml --trust
#   hutch desktop open workstation
name: workstation
mounts:
  - .:/workspace/project
allow:
  - "**.github.com:443"
ttl: 8h
screen: desktop
desktop:
  size: 1440x900
apps:
  - name: editor
    command: [mousepad, project/workstation.yaml]
    ready:
      - {file: project/workstation.yaml, final: true}
  - ide:
      folder: /workspace/project
