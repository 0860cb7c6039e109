"""A real sshd in a network namespace of its own, and a link to it that can be cut."""

import contextlib
import os
import shutil
import socket
import subprocess
import threading

from .waiting import read_until

SERVER_CONFIG = """
HostKey {folder}/host_key
AuthorizedKeysFile {folder}/key.pub
StrictModes no
SetEnv HOME={folder}/home
ForceCommand . {folder}/login
Subsystem sftp /usr/lib/openssh/sftp-server
"""
CLIENT_CONFIG = """
Host *
HostName 127.0.0.1
Port {port}
HostKeyAlias far
IdentityFile {folder}/key
IdentityAgent none
UserKnownHostsFile {folder}/known_hosts
KexAlgorithms curve25519-sha256
"""


class Sshd:
    """The machine `far`. Each connection to `port` is handed to an sshd there, as inetd would.

    ssh finds its configuration through the password file, so `path` has one that reads ours.
    """

    def __init__(self, folder):
        self.folder, self.home = folder, folder / "home"
        self.path = f"{folder}/bin:{os.environ['PATH']}"
        self._listener = socket.create_server(
            ("::", 0), family=socket.AF_INET6, dualstack_ipv6=True
        )
        self.port = self._listener.getsockname()[1]
        self._sessions, self._is_cut, self._lock = [], False, threading.Lock()
        self.home.mkdir(parents=True)
        (folder / "bin").mkdir()
        for key in ("host_key", "key"):
            subprocess.run(["ssh-keygen", "-qted25519", "-N", "", "-f", folder / key], check=True)
        (folder / "sshd_config").write_text(SERVER_CONFIG.format(folder=folder))
        (folder / "bin/ssh").write_text(f'#!/bin/sh\nexec /usr/bin/ssh -F {folder}/config "$@"\n')
        (folder / "bin/ssh").chmod(0o755)
        self.configure()

    def configure(self, client="", profile="", shell="sh"):
        """Sets the start of the user's ssh configuration, and what a login there runs."""
        folder = self.folder
        (folder / "config").write_text(client + CLIENT_CONFIG.format(folder=folder, port=self.port))
        (folder / "known_hosts").write_text("far " + (folder / "host_key.pub").read_text())
        (folder / "login").write_text(f'{profile}\nexec {shell} -c "$SSH_ORIGINAL_COMMAND"\n')

    def run(self, *command):
        """The output of a command in its network namespace."""
        return subprocess.check_output([*self._enter, *command], text=True)

    @contextlib.contextmanager
    def cut(self):
        """Breaks every connection, and new ones too while it lasts."""
        with self._lock:
            self._is_cut = True
            for connection, _ in self._sessions:
                with contextlib.suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
        try:
            yield
        finally:
            self._is_cut = False

    @contextlib.contextmanager
    def inner_server(self, port):
        """Another sshd, on a loopback port that only this machine can reach."""
        options = ["-De", f"-oListenAddress=127.0.0.1:{port}", "-oPidFile=none"]
        with subprocess.Popen([*self._sshd, *options], stderr=subprocess.PIPE) as server:
            try:
                read_until(server.stderr, b"Server listening")
                yield
            finally:
                server.kill()

    def _serve(self):
        sshd = [*self._sshd, "-i", "-E", self.folder / "log"]
        with contextlib.suppress(OSError):
            while True:
                connection = self._listener.accept()[0]
                with self._lock:
                    if self._is_cut:
                        connection.close()
                        continue
                    process = subprocess.Popen(sshd, stdin=connection, stdout=connection)
                    self._sessions.append((connection, process))

    def __enter__(self):
        script = "ip link set lo up && echo ready && exec cat"
        self._namespace = subprocess.Popen(
            ["unshare", "--map-current-user", "--keep-caps", "--net", "sh", "-c", script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        read_until(self._namespace.stdout, b"ready\n")
        self._enter = ["nsenter", f"-t{self._namespace.pid}", "-U", "-n", "--preserve-credentials"]
        self._sshd = [*self._enter, shutil.which("sshd"), "-f", self.folder / "sshd_config"]
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        with self._listener, self._namespace, self.cut():
            self._listener.shutdown(socket.SHUT_RDWR)
            self._thread.join(10)
            for connection, process in self._sessions:
                with connection, process:
                    process.kill()


@contextlib.contextmanager
def machine(hutch, folder):
    """An Sshd that `hutch` reaches as ssh://far. Its sandboxes go while it still answers."""
    with Sshd(folder) as sshd:
        hutch.env["PATH"] = sshd.path
        try:
            yield sshd
        finally:
            sshd.configure()
            for sandbox in hutch.json("ls"):
                if sandbox["placement"].startswith("ssh:"):
                    hutch.run("rm", sandbox["name"], "--force")


@contextlib.contextmanager
def placed(hutch, folder):
    with machine(hutch, folder):
        yield ["--on", "ssh://far"]
