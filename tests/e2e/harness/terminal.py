"""A pseudo-terminal in which `hutch` runs as it would for a person."""

import fcntl
import os
import termios

from .waiting import read_until


class Terminal:
    """Runs `hutch ARGS` in the foreground of a new terminal."""

    def __init__(self, hutch, *args, rows=24, columns=80):
        self._master, self._slave = os.openpty()
        self.resize(rows, columns)
        self.first_modes = self.modes()
        self.process = hutch.popen(
            *args,
            env={"TERM": "xterm-256color"},
            stdin=self._slave,
            stdout=self._slave,
            stderr=self._slave,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def resize(self, rows, columns):
        termios.tcsetwinsize(self._master, (rows, columns))

    def modes(self):
        return termios.tcgetattr(self._slave)

    def type(self, text):
        os.write(self._master, text.encode())

    def expect(self, text):
        """Returns the output up to and including `text`."""
        return read_until(self._master, text.encode()).decode(errors="replace")

    def wait(self):
        return self.process.wait(15)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self._master)
        os.close(self._slave)
