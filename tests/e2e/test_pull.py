"""`hutch image pull`: from Debian's registry, and from a mock for tokens and faults."""

import base64
import contextlib
import gzip
import hashlib
import json
import os
import platform
import random
import re
import signal
import ssl
import subprocess
import threading
from urllib.parse import parse_qs, urlsplit

import pytest

from harness import Response, Terminal, wait_until
from harness.images import busybox_entries, entry, tar_of

OCI = "application/vnd.oci.image"
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
LOGIN = base64.b64encode(b"ann:pass:word").decode()


def digest_of(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


class Blobs(dict):
    """Content by digest. The methods return descriptors."""

    def add(self, kind, content):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self[digest_of(data)] = data
        return {"mediaType": f"{OCI}.{kind}", "digest": digest_of(data), "size": len(data)}

    def add_image(self, *layers, architecture=ARCHITECTURE):
        tars = [tar_of(layer) for layer in layers]
        target = {"os": "linux", "architecture": architecture}
        rootfs = {"type": "layers", "diff_ids": [digest_of(tar) for tar in tars]}
        manifest = {
            "schemaVersion": 2,
            "mediaType": f"{OCI}.manifest.v1+json",
            "config": self.add("config.v1+json", target | {"rootfs": rootfs}),
            "layers": [self.add("layer.v1.tar+gzip", gzip.compress(t, 1, mtime=0)) for t in tars],
        }
        return self.add("manifest.v1+json", manifest) | {"platform": target}

    def add_index(self, *images):
        index = {"schemaVersion": 2, "mediaType": f"{OCI}.index.v1+json", "manifests": images}
        return self.add("index.v1+json", index)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def stored(hutch):
    """All that the image store holds."""
    return sorted(str(p.relative_to(hutch.home / "images")) for p in hutch.home.glob("images/*/*"))


@pytest.fixture(autouse=True)
def home(hutch, tmp_path):
    """A home folder whose settings hide the machine's own."""
    write(tmp_path / ".config/containers/registries.conf", "")
    write(tmp_path / ".config/docker/daemon.json", {})
    hutch.env |= {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path / "run")}
    hutch.env["XDG_CONFIG_HOME"] = str(tmp_path / ".config")
    return tmp_path


@contextlib.contextmanager
def serve_registry(folder, **settings):
    config = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(folder / "data")}},
        "http": {"addr": "127.0.0.1:0"},
    }
    command = ["docker-registry", "serve", write(folder / "config.yml", config | settings)]
    log = folder / "log"
    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as process:
        try:
            listening = re.compile(r'listening on ([\d.:]+)"')
            wait_until(lambda: listening.search(log.read_text()), "the registry", timeout=60)
            yield listening.findall(log.read_text())[0]
        finally:
            process.kill()


def push(folder, blobs, top, destination, *options):
    for digest, data in blobs.items():
        path = folder / "layout/blobs" / digest.replace(":", "/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    write(folder / "layout/oci-layout", {"imageLayoutVersion": "1.0.0"})
    write(folder / "layout/index.json", {"schemaVersion": 2, "manifests": [top]})
    command = ["skopeo", "--insecure-policy", "copy", "-q", "--all", "--dest-tls-verify=false"]
    command += ["--dest-no-creds", *options, f"oci:{folder}/layout", f"docker://{destination}"]
    subprocess.run(
        command, check=True, timeout=60, env={"HOME": folder, "PATH": os.environ["PATH"]}
    )


def test_images_of_a_real_registry_run(hutch, home):
    blobs = Blobs()
    base = [*busybox_entries(), entry("gone", "")]
    ours = blobs.add_image(base, [entry("which", "ours"), entry(".wh.gone", "")])
    foreign = blobs.add_image([entry("which", "foreign")], architecture="s390x")
    index = blobs.add_index(foreign, ours)
    with serve_registry(home) as host:
        push(home, blobs, index, f"{host}/team/multi:1")
        push(home, blobs, index, f"{host}/docker", "--format=v2s2")
        push(home, blobs, blobs.add_index(foreign), f"{host}/foreign")
        for name in ("team/multi:1", f"team/multi@{index['digest']}", "docker"):
            hutch.run("image", "pull", f"{host}/{name}")
            script = "cat /which; test ! -e /gone"
            run = hutch.run("run", "--template", f"{host}/{name}", "--", "sh", "-c", script)
            assert run.stdout == "ours"
        exported = hutch.run("image", "export", f"{host}/docker", "-").stdout_bytes
        again = hutch.json("image", "import", "-", "again", input=exported)
        assert again["layers"] == hutch.json("image", "pull", f"{host}/docker")["layers"]
        assert "s390x" in hutch.error("image", "pull", f"{host}/foreign")["message"]
        assert hutch.error("image", "pull", f"{host}/team/multi:2")["code"] == "not_found"
    assert len(list(hutch.home.glob("images/layers/*/*"))) == 2


def test_zstd_layers_behind_a_password(hutch, home):
    blobs = Blobs()
    image = blobs.add_image([*busybox_entries(), entry("which", "zstd")])
    with serve_registry(home) as host:
        push(home, blobs, image, f"{host}/team/app", "--dest-compress-format=zstd")
    subprocess.run(["htpasswd", "-Bbc", home / "users", "ann", "pass:word"], check=True)
    auth = {"htpasswd": {"realm": "test", "path": str(home / "users")}}
    with serve_registry(home, auth=auth) as host:
        name = f"{host}/team/app"
        error = hutch.error("image", "pull", name)
        assert (error["code"], f"docker login {host}" in error["hint"]) == ("denied", True)
        wrong = {"auths": {host: {"username": "ann", "password": "wrong"}}}
        config = write(home / ".docker/config.json", wrong)
        assert str(config) in hutch.error("image", "pull", name)["hint"]
        write(config, {"auths": {f"https://{host}/v1/": {"auth": LOGIN}}})
        hutch.run("image", "pull", name)
    assert hutch.run("run", "--template", name, "--", "cat", "/which").stdout == "zstd"
    magics = {path.read_bytes()[:4] for path in hutch.home.glob("images/blobs/*")}
    assert b"\x28\xb5\x2f\xfd" in magics


class MockRegistry:
    """Serves team/app:latest. `layer` is the path of its large layer, whose bytes are `data`."""

    def __init__(self, server):
        self.server, self.routes = server, server.routes
        self.host = urlsplit(server.url).netloc
        self.name = f"{self.host}/team/app"
        self.blobs = Blobs()
        noise = random.Random(1).randbytes(200_000)
        self.id = self.blobs.add_image([entry("small", "")], [entry("noise", noise)])["digest"]
        for digest, data in self.blobs.items():
            self.routes[f"/v2/team/app/blobs/{digest}"] = data
        self.manifest = "/v2/team/app/manifests/latest"
        self.routes[self.manifest] = self.blobs[self.id]
        self.data = max(self.blobs.values(), key=len)
        self.layer = f"/v2/team/app/blobs/{digest_of(self.data)}"

    def require_tokens(self, service):
        """The manifest takes any token. Blobs refuse the first, as if it had expired."""
        service.routes["/token"] = lambda _: json.dumps({"token": f"t{len(service.requests)}"})
        challenge = f'Bearer realm="{service.url}/token",service="a b"'

        def guard(answer, expired):
            def route(request):
                if request.headers["Authorization"] in (None, expired):
                    return Response(status=401, headers={"WWW-Authenticate": challenge})
                return answer

            return route

        for path, answer in self.routes.items():
            self.routes[path] = guard(answer, None if path == self.manifest else "Bearer t1")

    def pull(self, hutch, name=None, **options):
        assert hutch.json("image", "pull", name or self.name, **options)["id"] == self.id


@pytest.fixture
def mock(http_server):
    return MockRegistry(http_server())


def test_tokens_are_renewed_and_stay_with_the_registry(hutch, home, mock, http_server):
    service, storage = http_server(), http_server({"/layer": mock.data})
    mock.routes[mock.layer] = Response(status=307, headers={"Location": f"{storage.url}/layer"})
    mock.require_tokens(service)
    other = {"username": "bob", "password": "other"}
    auths = {mock.host: other, f"{mock.host}/team": {"auth": LOGIN}, f"{mock.name[:-1]}": other}
    write(home / "run/containers/auth.json", "\ufeff" + json.dumps({"auths": auths}) + "\r\n")
    mock.pull(hutch)
    assert [r.headers["Authorization"] for r in service.requests] == [f"Basic {LOGIN}"] * 2
    query = parse_qs(urlsplit(service.requests[0].path).query)
    assert query == {"service": ["a b"], "scope": ["repository:team/app:pull"]}
    assert [r.headers["Authorization"] for r in storage.requests] == [None]

    mock.server.requests.clear()
    mock.pull(hutch)
    assert {request.path for request in mock.server.requests} == {mock.manifest}


def test_credential_helpers(hutch, home, mock, http_server):
    service = http_server()
    mock.require_tokens(service)
    for name, user in (("password", "ann"), ("identity", "<token>")):
        login = json.dumps({"Username": user, "Secret": "pass:word"})
        script = f"#!/bin/sh\n[ \"$1 $(cat)\" = 'get {mock.host}' ] && echo '{login}'\n"
        write(home / f"bin/docker-credential-{name}", script).chmod(0o755)
    env = {"PATH": f"{home}/bin:{hutch.env['PATH']}", "DOCKER_CONFIG": home / "elsewhere"}

    def token_request(**config):
        write(home / "elsewhere/config.json", config)
        mock.pull(hutch, env=env)
        return service.requests[-1]

    assert token_request(credsStore="password").headers["Authorization"] == f"Basic {LOGIN}"
    posted = token_request(credsStore="password", credHelpers={mock.host: "identity"})
    assert parse_qs(posted.body.decode())["refresh_token"] == ["pass:word"]
    assert token_request(credsStore="missing").headers["Authorization"] is None
    service.routes["/token"] = Response(status=401)
    assert "docker-credential-missing" in hutch.error("image", "pull", mock.name, env=env)["hint"]


def test_wrong_content_is_refused_and_leaves_nothing(hutch, mock):
    manifest = json.loads(mock.blobs[mock.id])
    huge = manifest | {"layers": [manifest["layers"][0] | {"size": 1 << 50}]}
    escaping = manifest | {"config": {"digest": "sha256:../../x", "size": 1}}
    announced = {"Docker-Content-Digest": digest_of(b"other")}
    faults = [
        (mock.layer, mock.data[::-1], digest_of(mock.data[::-1])),
        (mock.layer, mock.data + b"x", f"more than {len(mock.data)} bytes"),
        (mock.layer, mock.data[:-1], "the stated size"),
        (mock.layer, Response(status=302, headers={"Location": mock.layer}), "redirects"),
        (mock.layer, Response(status=429, headers={"Retry-After": "600"}), "HTTP 429"),
        (mock.manifest, Response(mock.blobs[mock.id], headers=announced), mock.id),
        (mock.manifest, "<html>", "not a manifest"),
        (mock.manifest, " " * (5 << 20), "more than"),
        (mock.manifest, json.dumps(huge), "larger than"),
        (mock.manifest, json.dumps(escaping), "digest"),
    ]
    for path, answer, words in faults:
        good, mock.routes[path] = mock.routes[path], answer
        assert words in hutch.error("image", "pull", mock.name)["message"]
        assert stored(hutch) == []
        mock.routes[path] = good
    mock.routes[f"/v2/team/app/manifests/{digest_of(b'other')}"] = mock.blobs[mock.id]
    assert mock.id in hutch.error("image", "pull", f"{mock.name}@{digest_of(b'other')}")["message"]


def test_a_broken_download_resumes(hutch, mock):
    def cut(body, sent, status):
        return Response(body[:sent], status, {"Content-Length": len(body), "Connection": "close"})

    answers = [cut(mock.data, 1000, 200), Response(status=503), cut(mock.data[1000:], 500, 206)]
    mock.routes[mock.layer] = lambda _: answers.pop(0) if answers else mock.data
    mock.pull(hutch)
    ranges = [r.headers["Range"] for r in mock.server.requests if r.path == mock.layer]
    assert ranges == [None, "bytes=1000-", "bytes=1000-", "bytes=1500-"]


def test_only_a_missing_or_torn_blob_is_fetched_again(hutch, mock):
    mock.pull(hutch)
    blob = hutch.home / "images/blobs" / mock.layer.split(":")[1]
    blob.write_bytes(bytes(len(mock.data)))
    mock.server.requests.clear()
    mock.pull(hutch)
    assert [r.path for r in mock.server.requests if "/blobs/" in r.path] == [mock.layer]
    assert blob.read_bytes() == mock.data


def test_layers_come_in_parallel(hutch, mock):
    blobs = [path for path in mock.routes if "/blobs/" in path and mock.id not in path]
    everyone = threading.Barrier(len(blobs), timeout=20)
    for path in blobs:
        mock.routes[path] = lambda _, data=mock.routes[path]: (everyone.wait(), data)[1]
    mock.pull(hutch)


def test_an_interrupted_pull_leaves_nothing(hutch, mock):
    half = mock.data[: len(mock.data) // 2]
    mock.routes[mock.layer] = Response(half, headers={"Content-Length": len(mock.data)})
    for number in (signal.SIGINT, signal.SIGKILL):
        with Terminal(hutch, "image", "pull", mock.name) as terminal:
            terminal.expect("]  50%")
            terminal.process.send_signal(number)
            assert terminal.wait() == -number
        assert not list(hutch.home.glob("images/names/*"))
        assert number == signal.SIGKILL or stored(hutch) == []
    mock.routes[mock.layer] = mock.data
    mock.pull(hutch)
    hutch.run("image", "rm", mock.name)
    assert [path for path in stored(hutch) if not path.startswith("layers/")] == []


def test_only_loopback_may_do_without_tls(hutch, home, mock, http_server, host_address):
    plain = MockRegistry(http_server(address=host_address))
    assert "plain HTTP" in hutch.error("image", "pull", plain.name)["hint"]
    mock.routes[mock.layer] = Response(status=307, headers={"Location": plain.server.url + "/x"})
    assert "not HTTPS" in hutch.error("image", "pull", mock.name)["message"]
    assert not [request for request in plain.server.requests if request.method == "GET"]

    certificate, key = home / "ca.crt", home / "key"
    request = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=registry"]
    request += ["-addext", f"subjectAltName=IP:{host_address}", "-out", certificate, "-keyout", key]
    subprocess.run(request, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    secure = MockRegistry(http_server(address=host_address, tls=context))
    assert "SSL_CERT_FILE" in hutch.error("image", "pull", secure.name)["hint"]
    secure.pull(hutch, env={"SSL_CERT_FILE": certificate})
    write(home / f".config/containers/certs.d/{secure.host}/ca.crt", certificate.read_text())
    secure.pull(hutch)
    write(home / f".config/containers/certs.d/{secure.host}/closed.crt", "").chmod(0)
    assert "closed.crt" in hutch.error("image", "pull", secure.name)["message"]


def test_short_names_and_mirrors_follow_the_machines_settings(hutch, home, mock, http_server):
    assert "HUTCH_REGISTRY" in hutch.error("image", "pull", "team/app", status=2)["hint"]
    mock.pull(hutch, "app", env={"HUTCH_REGISTRY": f"{mock.host}/team"})

    empty = http_server()
    empty_host = urlsplit(empty.url).netloc
    write(home / ".config/docker/daemon.json", {"registry-mirrors": [f"{empty.url}/"]})
    assert f"{empty_host}/library/app" in hutch.error("image", "pull", "app")["message"]

    conf = home / ".config/containers/registries.conf"
    write(conf, f"unqualified-search-registries = ['{empty_host}', '{mock.host}']")
    mock.pull(hutch, "team/app")
    drop_in = f"""
        [aliases]
        "nick" = "localhost:1/old/app"
        [[registry]]
        location = "localhost:1"
        blocked = true
        [[registry]]
        prefix = "localhost:1/old"
        location = "{mock.host}/team"
        [[registry.mirror]]
        location = "{empty_host}/mirror"
    """
    write(conf.with_suffix(".conf.d") / "more.conf", drop_in)
    mock.pull(hutch, "nick")
    assert empty.requests[-1].path == "/v2/mirror/app/manifests/latest"
    assert hutch.error("image", "pull", "localhost:1/older/app")["code"] == "denied"
    write(conf, "\n\nunqualified-search-registries = oops")
    assert f"{conf}: line 3" in hutch.error("image", "pull", "app", status=2)["message"]


def search(home, *registries, more=""):
    hosts = [registry.host for registry in registries]
    conf = f"unqualified-search-registries = {hosts}\n{more}"
    write(home / ".config/containers/registries.conf", conf)


def mirrored(registry, mirror):
    return f"""
        [[registry]]
        location = "{registry.host}"
        [[registry.mirror]]
        location = "{mirror.host}"
    """


def challenge(kind):
    return Response(status=401, headers={"WWW-Authenticate": kind})


def test_only_a_missing_name_leads_to_the_next_registry(hutch, home, mock, http_server):
    first, service = MockRegistry(http_server()), http_server({"/token": '{"token": "t"}'})
    search(home, first, mock)
    write(home / ".docker/config.json", {"auths": {first.host: {"auth": LOGIN}}})
    foreign = first.blobs.add_index(first.blobs.add_image([], architecture="s390x"))
    hollow = first.blobs.add_index(first.blobs.add_image([entry("other")]))
    for path, answer, words in [
        (first.manifest, challenge("Basic"), "HTTP 401"),
        (first.manifest, challenge(f'Bearer realm="{service.url}/token"'), "HTTP 401"),
        (first.manifest, challenge(f'Bearer realm="{service.url}/gone"'), "token service"),
        (first.manifest, Response(status=403), "HTTP 403"),
        (first.manifest, Response(status=503, headers={"Retry-After": "600"}), "HTTP 503"),
        (first.manifest, "<html>", "not a manifest"),
        (first.manifest, first.blobs[foreign["digest"]], "s390x"),
        (first.manifest, first.blobs[hollow["digest"]], "HTTP 404"),
        (first.layer, Response(status=404), "HTTP 404"),
    ]:
        good, first.routes[path] = first.routes[path], answer
        assert words in hutch.error("image", "pull", "team/app")["message"]
        assert (mock.server.requests, stored(hutch)) == ([], [])
        first.routes[path] = good

    del first.routes[first.manifest]
    assert f"from {mock.name}:latest" in hutch.run("image", "pull", "team/app").stdout
    assert f"from {mock.name}:latest" in hutch.run("image", "ls").stdout


def test_a_mirror_stands_only_for_its_own_registry(hutch, home, mock, http_server):
    mirror, other = MockRegistry(http_server()), MockRegistry(http_server())
    search(home, mock, other, more=mirrored(mock, mirror))
    record = hutch.json("image", "pull", "team/app")
    assert (record["source"], record["mirror"]) == (f"{mock.name}:latest", f"{mirror.name}:latest")
    assert f"through {mirror.name}" in hutch.run("image", "ls").stdout

    mirror.routes[mirror.manifest] = challenge("Basic")
    assert hutch.error("image", "pull", "team/app")["code"] == "denied"
    assert mock.server.requests == []

    mirror.routes[mirror.manifest] = Response(status=503, headers={"Retry-After": "600"})
    assert "mirror" not in hutch.json("image", "pull", "team/app")
    del mock.routes[mock.manifest]
    assert "HTTP 503" in hutch.error("image", "pull", "team/app")["message"]
    assert other.server.requests == []


def test_a_registry_that_hides_missing_names_is_still_asked_for_its_library(
    hutch, mock, http_server
):
    service = http_server({"/token": '{"token": "t"}'})
    for path in list(mock.routes):
        mock.routes[path.replace("/team/", "/library/")] = mock.routes[path]
    mock.routes["/v2/app/manifests/latest"] = challenge(f'Bearer realm="{service.url}/token"')
    env = {"HUTCH_REGISTRY": mock.host}
    assert hutch.json("image", "pull", "app", env=env)["source"].endswith("/library/app:latest")
    service.routes["/token"] = Response(status=401)
    assert hutch.error("image", "pull", "app", env=env)["code"] == "denied"


def test_a_pull_replaces_only_what_came_from_the_same_source(hutch, home, mock, http_server):
    search(home, mock)
    hutch.run("image", "import", "-", "team/app", input=tar_of([entry("etc")]))
    assert hutch.error("image", "pull", "team/app")["code"] == "already_exists"
    assert [request.path for request in mock.server.requests] == [mock.manifest]
    hutch.run("image", "pull", "team/app", "--force")

    newer = mock.blobs.add_image([entry("newer", "")])["digest"]
    mock.routes |= {f"/v2/team/app/blobs/{digest}": data for digest, data in mock.blobs.items()}
    mock.routes[mock.manifest] = mock.blobs[newer]
    assert hutch.json("image", "pull", "team/app:latest")["id"] == newer

    search(home, MockRegistry(http_server()), mock)
    error = hutch.error("image", "pull", "team/app")
    assert (error["code"], f"from {mock.name}" in error["message"]) == ("already_exists", True)
    assert [image["id"] for image in hutch.json("image", "ls")] == [newer]
