"""The placement that needs no setting up."""

import contextlib


@contextlib.contextmanager
def placed(hutch, folder):
    """Yields the options of `hutch start`. `folder` is for files of the placement's own."""
    yield ["--on", "local"]
