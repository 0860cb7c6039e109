name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

# Every job runs in Debian 12: the linters' versions are its own, and a package built there also installs
# on later systems. The container is privileged as the tests make namespaces, mounts and cgroups.
jobs:
  check:
    name: ${{ matrix.command }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        command: [bash .ci/run, make test-cross]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/in-debian
        with:
          command: ${{ matrix.command }}

  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/in-debian
        with:
          command: make test-package && make deb ARCH=arm64
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: build/hutch_*.deb
          if-no-files-found: error

  long:
    name: ${{ matrix.command }}
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    strategy:
      fail-fast: false
      matrix:
        command: [make fuzz, make soak, make test-source]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/in-debian
        with:
          command: ${{ matrix.command }}
