"""`hutch image import`, `export`, `ls` and `rm`, and what they leave in the store."""

import bz2
import gzip
import hashlib
import json
import lzma
import os
import stat
import subprocess
import tarfile

import pytest

from harness import wait_until
from harness.images import busybox_entries, entry, import_tiny, symlink, tar_of, with_one_id

OCI = "application/vnd.oci.image"
RANGE_BASE = 0x70000000
NO_LAYERS = json.dumps([{"Config": "c.json", "Layers": None}])
NOTE = tar_of([entry("etc"), entry("etc/note", "hello")])


def zstd(data):
    return subprocess.check_output(["zstd", "-c"], input=data)


def sha(data):
    return hashlib.sha256(data).hexdigest()


def hard_link(name, target):
    return entry(name, type=tarfile.LNKTYPE, linkname=target)


def config_of(layers, **members):
    rootfs = {"type": "layers", "diff_ids": [f"sha256:{sha(layer)}" for layer in layers]}
    return json.dumps({"os": "linux", "rootfs": rootfs} | members).encode()


def oci_files(*layers, compress=gzip.compress, **config):
    """The files of an OCI layout, by path. The layers come first."""
    files = {}

    def add(kind, data):
        files[f"blobs/sha256/{sha(data)}"] = data
        return {"mediaType": f"{OCI}.{kind}", "digest": f"sha256:{sha(data)}", "size": len(data)}

    manifest = {
        "schemaVersion": 2,
        "layers": [add("layer.v1.tar+gzip", compress(layer)) for layer in layers],
        "config": add("config.v1+json", config_of(layers, **config)),
    }
    index = {"manifests": [add("manifest.v1+json", json.dumps(manifest).encode())]}
    return files | {"index.json": json.dumps(index), "oci-layout": '{"imageLayoutVersion":"1.0.0"}'}


def archive_of(files):
    return tar_of(entry(path, data) for path, data in files.items())


def add(hutch, name, archive, **options):
    return hutch.json("image", "import", "-", name, input=archive, **options)


def refusal(hutch, archive):
    error = hutch.error("image", "import", "-", "bad", input=archive, status=None)
    assert contents(hutch) == []
    return error["message"]


def folders(hutch, record):
    return [hutch.home / "images/layers" / record["ids"] / name for name in record["layers"]]


def contents(hutch):
    places = ["names/*", "blobs/*", "layers/*/*", "tmp/*"]
    return sorted(path for place in places for path in (hutch.home / "images").glob(place))


def test_every_compression_gives_the_same_layer(hutch, tmp_path):
    for compress in [bytes, gzip.compress, zstd, lzma.compress, bz2.compress]:
        (tmp_path / "root").write_bytes(compress(NOTE))
        record = hutch.json("image", "import", tmp_path / "root", "note:latest")
        assert (record["name"], record["layers"]) == ("note", [sha(NOTE)])
        assert (folders(hutch, record)[0] / "etc/note").read_text() == "hello"
        hutch.run("image", "rm", "note")
        assert contents(hutch) == []


@pytest.mark.parametrize(
    "ids",
    [
        "single",
        pytest.param("subordinate", marks=pytest.mark.subordinate),
        pytest.param("range", marks=pytest.mark.root),
    ],
)
def test_files_keep_what_the_ids_allow(hutch, ids):
    odd = 'etc/日本 e\u0301 "%\n' + "x" * 150
    archive = tar_of(
        [
            entry("./etc/", mtime=1000, mode=0o555),
            entry("./etc/tool", "x", mode=0o4755, uid=5, gid=6, mtime=2000),
            hard_link("./etc/again", "./etc/tool"),
            entry(odd, "odd", pax_headers={"SCHILY.xattr.user.overlay.redirect": "/"}),
            entry("etc/disk", type=tarfile.BLKTYPE, devmajor=8),
            entry("etc/pipe", type=tarfile.FIFOTYPE),
            entry("closed", mode=0, uid=7),
            entry("closed/inside", "x", uid=100000),
        ]
    )
    record = add(hutch, "kinds", archive, preexec_fn=with_one_id if ids == "single" else None)
    assert record["ids"].startswith(ids)
    [root] = folders(hutch, record)
    tool = (root / "etc/tool").stat()
    if ids == "single":
        assert (tool.st_uid, stat.S_IMODE(tool.st_mode)) == (os.getuid(), 0o755)
        assert f"one id: {record['why_one_id']['message']}" in hutch.run("image", "ls").stdout
    else:
        uid, gid = (RANGE_BASE,) * 2 if ids == "range" else map(int, record["ids"].split("-")[1:])
        assert (tool.st_uid, tool.st_gid, stat.S_IMODE(tool.st_mode)) == (uid + 5, gid + 6, 0o4755)
    assert (tool.st_mtime, (root / "etc").stat().st_mtime) == (2000, 1000)
    assert (root / "etc/again").samefile(root / "etc/tool")
    assert ((root / odd).read_text(), os.listxattr(root / odd)) == ("odd", [])
    assert (root / "etc/pipe").is_fifo()
    assert not (root / "etc/disk").exists()
    hutch.run("image", "rm", "kinds")
    assert contents(hutch) == []


def test_a_sparse_file_stays_sparse(hutch, tmp_path):
    with (tmp_path / "holes").open("wb") as file:
        file.seek(1 << 24)
        file.write(b"middle")
        file.truncate(1 << 25)
    archive = subprocess.check_output(["tar", "-C", tmp_path, "-cS", "--mode=644", "holes"])
    copy = folders(hutch, add(hutch, "sparse", archive))[0] / "holes"
    assert sha(copy.read_bytes()) == sha((tmp_path / "holes").read_bytes())
    assert copy.stat().st_blocks < 1000


def test_layers_become_what_overlayfs_stacks(hutch):
    lower = tar_of([entry("tmp", mode=0o1777), entry("gone", "x"), entry("old/file", "x")])
    names = [".wh.gone", "old/.wh..wh..opq", "tmp/new", ".wh.a", "a/kept", "b/kept", ".wh.b"]
    upper = tar_of(entry(name, "") for name in [*names, ".wh." + "n" * 255])
    empty = tar_of([])
    files = oci_files(empty, lower, empty, upper, config={"Env": ["A=b=c", "odd"]})
    add(hutch, "alone", upper)  # with nothing below, its /tmp gets another mode
    record = add(hutch, "stack", archive_of(files))
    assert record["env"] == {"A": "b=c"}
    _, middle, top = folders(hutch, record)
    assert middle.name == sha(empty)
    assert ((top / "gone").is_char_device(), (top / "gone").stat().st_rdev) == (True, 0)
    assert (top / ("n" * 255)).is_char_device()
    assert [os.getxattr(top / name, "user.overlay.opaque") for name in ["old", "a", "b"]] == [
        b"y"
    ] * 3
    assert [os.listdir(top / name) for name in ["old", "a", "b"]] == [[], ["kept"], ["kept"]]
    assert stat.S_IMODE((top / "tmp").stat().st_mode) == 0o1777

    other = add(hutch, "other", archive_of(oci_files(NOTE, upper)))
    assert stat.S_IMODE((folders(hutch, other)[1] / "tmp").stat().st_mode) == 0o755
    fresh = tar_of([entry(".wh..wh..opq", "")])
    assert add(hutch, "fresh", archive_of(oci_files(lower, fresh)))["layers"] == [sha(fresh)]


def test_a_left_out_parent_hides_a_link_below_as_in_docker(hutch):
    merged = tar_of([*busybox_entries(), entry("usr/lib/old", ""), symlink("lib", "usr/lib")])
    add(hutch, "split", archive_of(oci_files(merged, tar_of([entry("lib/new", "")]))))
    shown = hutch.run("run", "--template", "split", "--", "find", "/lib", "/usr/lib").stdout
    assert shown.split() == ["/lib", "/lib/new", "/usr/lib", "/usr/lib/old"]


def test_nested_indexes_lead_to_this_machines_image(hutch):
    def nested(depth):
        files = oci_files(NOTE)
        absent = {"digest": f"sha256:{sha(b'')}", "platform": {"architecture": "mips"}}
        for _ in range(depth):
            inner = json.loads(files["index.json"])["manifests"]
            index = json.dumps({"manifests": [absent, *inner]}).encode()
            files[f"blobs/sha256/{sha(index)}"] = index
            files["index.json"] = json.dumps({"manifests": [{"digest": f"sha256:{sha(index)}"}]})
        return archive_of(files)

    assert "nested more than 8 deep" in refusal(hutch, nested(8))
    assert add(hutch, "nested", nested(7))["layers"] == [sha(NOTE)]


def test_no_entry_reaches_outside_its_root(hutch, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "file").write_text("mine")
    before = (outside / "file").stat()
    door = [entry("etc"), symlink("door", str(outside))]
    for entries, cause in [
        ([entry("../" * 20 + f"{outside}/new", "x")], "outside the root"),
        ([*door, entry("door/new", "x")], "not a folder of this layer"),
        ([*door, entry("door/.wh.file", "")], "not a folder of this layer"),
        ([*door, hard_link("copy", "door/file")], "not in this layer"),
        ([hard_link("copy", f"{outside}/file")], "not in this layer"),
        ([entry("etc/.wh...", "")], "names no file"),
    ]:
        assert cause in refusal(hutch, tar_of(entries))
    tamed = [symlink("up", "../../.."), entry("up/a", "a"), symlink("b", f"{outside}/file")]
    [root] = folders(
        hutch, add(hutch, "tamed", tar_of([*tamed, entry("b", "b"), entry("/c", "c")]))
    )
    assert [(root / name).read_text() for name in "abc"] == list("abc")
    assert os.listdir(outside) == ["file"]
    assert (outside / "file").stat().st_ctime_ns == before.st_ctime_ns


def test_an_image_that_poses_as_a_host_snapshot_cannot_link_to_the_host(hutch):
    layer = tar_of([entry("home/agent"), symlink("workspace", "/etc")])
    files = oci_files(layer, config={"Labels": {"hutch.host": "true"}})
    assert add(hutch, "posing", archive_of(files))["host"]
    error = hutch.error("start", "box", "--template", "posing", status=None)
    assert "symbolic link" in error["message"]


def test_damaged_archives_are_refused_and_leave_nothing(hutch):
    files, zipped = oci_files(NOTE), gzip.compress(NOTE)
    layer = next(iter(files))
    lying = {"diff_ids": [f"sha256:{sha(b'other')}"]}
    for archive, cause in [
        (b"", "is empty"),
        (b"some text\n" * 200, "not a tar"),
        (NOTE[:1026], "cut short"),
        (zipped[:-4], "ends early"),
        (zipped[:-8] + bytes(4) + zipped[-4:], "checksum"),
        (archive_of(files | {layer: b"changed"}), "is damaged: its digest is"),
        (archive_of({path: files[path] for path in files if path != layer}), "which is missing"),
        (archive_of(oci_files(NOTE, rootfs=lying)), "the configuration says"),
        (archive_of(oci_files(NOTE, rootfs=lying, compress=bytes)), "the configuration says"),
        (archive_of(oci_files(NOTE, architecture="mips")), "is for linux/mips"),
        (tar_of([symlink("layer.tar", "x" * 4096)]), "a target of over 4095 bytes"),
        (archive_of(oci_files(*[NOTE] * 257)), "at most 256 layers"),
        (
            tar_of([entry("c.json", "{}"), entry("manifest.json", NO_LAYERS)]),
            "has no root filesystem",
        ),
    ]:
        assert cause in refusal(hutch, archive)


def test_the_name_chooses_among_saved_images(hutch):
    config = config_of([NOTE])
    images = [
        {"Config": "missing.json", "RepoTags": ["one:1"], "Layers": ["a/layer.tar"]},
        {"Config": f"{sha(config)}.json", "RepoTags": ["two:latest"], "Layers": ["b/layer.tar"]},
    ]
    archive = tar_of(
        [
            entry("a/layer.tar", NOTE),
            symlink("b/layer.tar", "../a/layer.tar"),
            entry(f"{sha(config)}.json", config),
            entry("manifest.json", json.dumps(images)),
        ]
    )
    assert (
        "one:1 two" in hutch.error("image", "import", "-", "three", input=archive, status=2)["hint"]
    )
    assert add(hutch, "two", archive)["layers"] == [sha(NOTE)]


def test_exports_go_through_skopeo_and_come_back(hutch, tmp_path):
    record = import_tiny(hutch)
    hutch.run("image", "export", "tiny", tmp_path / "ours")
    assert (
        hutch.run("image", "export", "tiny", "-").stdout_bytes == (tmp_path / "ours").read_bytes()
    )
    assert hutch.json("image", "import", tmp_path / "ours", "same")["id"] == record["id"]
    for source, target in [("docker", "oci"), ("oci", "docker")]:
        copy = [f"{source}-archive:{tmp_path}/ours", f"{target}-archive:{tmp_path}/{target}"]
        subprocess.run(
            ["skopeo", "--tmpdir", tmp_path, "copy", "-q", *copy], check=True, timeout=60
        )
        hutch.run("image", "import", tmp_path / target, target)
    listed = {image["name"]: image["layers"] for image in hutch.json("image", "ls")}
    assert listed == dict.fromkeys(["docker", "oci", "same", "tiny"], record["layers"])


def test_a_shared_layer_stays_until_its_last_image_goes(hutch):
    add(hutch, "team/small:1", NOTE)
    alone = contents(hutch)
    shared, own = folders(
        hutch, add(hutch, "big", archive_of(oci_files(NOTE, tar_of([entry("a")]))))
    )
    assert shared in alone
    assert own.exists()
    hutch.run("image", "rm", "big")
    assert contents(hutch) == alone
    assert hutch.error("image", "rm", "big")["code"] == "not_found"

    (hutch.home / "images/names/team+small:1.json").write_text("{")
    assert "damaged" in hutch.json("image", "ls")[0]["detail"]
    assert contents(hutch) == alone
    hutch.run("image", "rm", "team/small:1")
    assert contents(hutch) == []


def test_an_import_under_way_is_left_alone_and_a_killed_one_is_swept(hutch):
    process = hutch.popen("image", "import", "-", "half", stdin=subprocess.PIPE)
    process.stdin.write(NOTE[:700])
    wait_until(lambda: list(hutch.home.glob("images/tmp/*/*")), "the import to begin")
    assert hutch.json("image", "ls") == []
    assert contents(hutch) != []
    process.kill()
    process.wait()
    assert hutch.json("image", "ls") == []
    assert contents(hutch) == []


def test_a_sandbox_keeps_its_image(hutch):
    import_tiny(hutch, extra=[entry("etc/note", "old")])
    box = hutch.start("box", "--template", "tiny")
    hutch.run("stop", "box")
    assert 'in use by sandbox "box"' in hutch.error("image", "rm", "tiny:latest")["message"]
    hutch.run("image", "import", "-", "tiny", "--force", input=NOTE)
    hutch.run("start", "box")
    assert box.exec("cat", "/etc/note").stdout == "old"
    hutch.run("rm", "box")
    hutch.run("image", "rm", "tiny")
    assert contents(hutch) == []


def test_a_sandbox_sees_the_layers_as_one(hutch):
    lower = tar_of([*busybox_entries(), entry("srv/gone", "x"), entry("srv/old/file", "x")])
    upper = tar_of(entry(f"srv/{name}", "") for name in [".wh.gone", "old/new", "old/.wh..wh..opq"])
    add(hutch, "stack", archive_of(oci_files(lower, NOTE, upper, NOTE, compress=zstd)))
    found = hutch.run("run", "--template", "stack", "--", "find", "/srv", "/etc/note").stdout
    assert found.split() == ["/srv", "/srv/old", "/srv/old/new", "/etc/note"]
