"""A certificate authority for TLS mocks."""

import ssl
import subprocess


class Authority:
    """A CA, and a server's context with a certificate from it for `hosts`."""

    def __init__(self, folder, hosts=("api.test", "other.test")):
        def issue(name, *options):
            command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
            files = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
            subprocess.run(
                [*command.split(), *files, *options], cwd=folder, check=True, capture_output=True
            )

        issue("ca", "-addext", "keyUsage=critical,keyCertSign")
        names = "subjectAltName=" + ",".join(f"DNS:{host}" for host in hosts)
        extensions = ["-addext", names, "-addext", "basicConstraints=CA:FALSE"]
        issue("server", "-CA", "ca.pem", "-CAkey", "ca.key", *extensions)
        self.file = folder / "ca.pem"
        self.key = (folder / "ca.key").read_text()
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(folder / "server.pem", folder / "server.key")
