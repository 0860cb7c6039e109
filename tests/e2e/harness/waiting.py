"""Waits with deadlines."""

import os
import select
import time


def wait_until(condition, what="the condition", timeout=40):
    """Returns the first true value of `condition()`, or fails the test."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.02)
    return value


def read_until(stream, marker, timeout=40):
    """Returns the bytes of a pipe, socket or terminal up to and including `marker`.

    It reads the descriptor, so it misses what a buffered read has already taken.
    """
    fd = stream if isinstance(stream, int) else stream.fileno()
    deadline = time.monotonic() + timeout
    seen = bytearray()
    while not seen.endswith(marker):
        ready, _, _ = select.select([fd], [], [], max(0, deadline - time.monotonic()))
        assert ready, f"waited {timeout} s for {marker!r} and got {bytes(seen)!r}"
        byte = os.read(fd, 1)
        assert byte, f"the stream ended before {marker!r}, after {bytes(seen)!r}"
        seen += byte
    return bytes(seen)
