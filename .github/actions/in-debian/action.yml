name: In Debian
description: Runs a command on the checkout in a Debian 12 container, as root and with micromamba.

inputs:
  command:
    description: A line for the shell
    required: true

runs:
  using: composite
  steps:
    - uses: mamba-org/setup-micromamba@v2
      with:
        micromamba-binary-path: ${{ runner.temp }}/micromamba/micromamba
        init-shell: none
    # The container shares the runner's kernel, and with it Ubuntu's rule on user namespaces.
    - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      shell: bash
    # Sandboxes use overlayfs, which cannot be stacked on the container's own: /tmp and /var/tmp are volumes.
    - run: |
        docker run --rm --init --privileged --cgroupns=host --env COMMAND \
          --volume "$PWD:/hutch" --workdir /hutch --volume /tmp --volume /var/tmp \
          --volume "$RUNNER_TEMP/micromamba/micromamba:/usr/local/bin/micromamba:ro" debian:12 sh -ec '
            apt-get -qq update
            apt-get -qq install --yes --no-install-recommends ca-certificates git make >/dev/null
            git config --global --add safe.directory "*"
            eval "$COMMAND"'
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
