"""Archives that never end, or that would fill the disk, are refused early and leave nothing."""

import contextlib
import gzip
import itertools
import json
import subprocess
import tarfile

import pytest

from harness.images import entry, tar_of

MIB = 1 << 20
ZEROS = bytes(MIB)
NOTE = tar_of([entry("etc"), entry("etc/note", "hello")])
SKIPPABLE_FRAME = b"\x50\x2a\x4d\x18" + (MIB).to_bytes(4, "little") + ZEROS


def zstd(data):
    return subprocess.check_output(["zstd", "-c"], input=data)


def header(name, size):
    return entry(name, "", size=size)[0].tobuf(tarfile.GNU_FORMAT)


def stored(hutch):
    places = ["names/*", "blobs/*", "layers/*/*", "tmp/*"]
    return [path for place in places for path in (hutch.home / "images").glob(place)]


def refusal_of_endless(hutch, start, repeated):
    """The error, which must come within 100 MiB."""
    process = hutch.popen("image", "import", "-", "bad", "--json", stdin=subprocess.PIPE)
    block = repeated * (MIB // len(repeated) or 1)
    with pytest.raises(BrokenPipeError):
        for data in itertools.chain([start], itertools.repeat(block, 100)):
            process.stdin.write(data)
    error = json.loads(process.communicate(timeout=60)[0])["error"]
    assert stored(hutch) == []
    return error["message"]


ENDLESS = {
    "zeros": (b"", ZEROS, "begins with zeros"),
    "text": (b"", b"y\n", "not a tar"),
    "compressed zeros": (b"", gzip.compress(ZEROS), "begins with zeros"),
    "zeros after a tar": (NOTE, ZEROS, "follow the end"),
    "tars": (b"", NOTE, "follow the end"),
    "compressed zeros after a tar": (gzip.compress(NOTE), gzip.compress(ZEROS), "follow the end"),
    "zeros after a compressed tar": (gzip.compress(NOTE), ZEROS, "decompress to nothing"),
    "empty gzip members": (b"", gzip.compress(b""), "decompress to nothing"),
    "skippable zstd frames": (b"", SKIPPABLE_FRAME, "decompress to nothing"),
    "a huge file": (header("etc/huge", 1 << 50), ZEROS, "more than 128 GiB"),
}


@pytest.mark.parametrize(("start", "repeated", "cause"), ENDLESS.values(), ids=ENDLESS)
def test_endless_input_is_refused(hutch, start, repeated, cause):
    assert cause in refusal_of_endless(hutch, start, repeated)


def test_a_device_is_refused_like_a_pipe(hutch):
    assert "zeros" in hutch.error("image", "import", "/dev/zero", "bad", status=2)["message"]
    assert stored(hutch) == []


def test_a_bomb_is_refused(hutch, tmp_path):
    bomb = tmp_path / "bomb"
    bomb.write_bytes(zstd(header("etc/big", 512 * MIB)) + zstd(ZEROS * 16) * 33)
    for source, given in [("-", bomb.read_bytes()), (bomb, None)]:
        error = hutch.error("image", "import", source, "bad", input=given)
        assert (error["code"], "2000 times its size" in error["message"]) == ("too_large", True)
        assert stored(hutch) == []


def test_padding_and_several_members_are_accepted(hutch):
    members = gzip.compress(NOTE[:700]) + gzip.compress(b"") + gzip.compress(NOTE[700:])
    for number, archive in enumerate([NOTE + ZEROS, members, members + ZEROS]):
        process = hutch.popen("image", "import", "-", f"n{number}", stdin=subprocess.PIPE)
        with process.stdin:
            assert process.stdin.write(archive) == len(archive)
        assert process.wait(60) == 0
    assert [path.read_text() for path in hutch.home.glob("images/layers/*/*/etc/*")] == [
        "hello"
    ] * 2


@contextlib.contextmanager
def small_disk(folder):
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=90m", "none", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.root
def test_an_import_stops_before_the_disk_is_full(hutch, tmp_path):
    with small_disk(hutch.home):
        for start, repeated in [(header("etc/big", 200 * MIB), ZEROS), (b"", header("etc/a", 0))]:
            message = refusal_of_endless(hutch, start, repeated)
            assert "kept for other programs: No space left on device" in message
        files = tar_of(entry(f"etc/{number}", ZEROS) for number in range(100))
        (tmp_path / "files").write_bytes(gzip.compress(files, 1))
        error = hutch.error("image", "import", tmp_path / "files", "bad")
        assert "kept for other programs" in error["message"]
        assert stored(hutch) == []
