"""The completions, in real shells, and the man page."""

import contextlib
import fcntl
import os
import re
import shlex
import subprocess
import termios

import pytest

from harness import read_until

# In each, `hutch` has its installed completion, and `show WORDS` prints <WORD> for each.
SHELLS = {
    "bash": (
        ["bash", "--norc", "-i"],
        ". {share}/bash-completion/completions/hutch; show() {{ printf '<%s>' \"$@\"; }}",
    ),
    "zsh": (
        ["zsh", "-f", "-i"],
        "bindkey -e; fpath=({share}/zsh/site-functions $fpath); autoload compinit; compinit -u -D; "
        "show() {{ printf '<%s>' \"$@\"; }}",
    ),
    "fish": (
        ["fish", "--no-config", "--private", "-i"],
        "source {share}/fish/vendor_completions.d/hutch.fish; "
        "function show; printf '<%s>' $argv; end",
    ),
}

# What is typed before and after the tab key, and the words that the command then gets.
KEYSTROKES = [
    ("scree", "x", ["screenshot", "x"]),
    ("browser li", "", ["browser", "list"]),
    ("exec wo", "x", ["exec", "work.1", "x"]),
    ("exec -e A=b:c --timeout=3s wo", "", ["exec", "-e", "A=b:c", "--timeout=3s", "work.1"]),
    ("exec work.1 --det", "", ["exec", "work.1", "--detach"]),
    ("start --net al", "", ["start", "--net", "allowlist"]),
    ("start --net=no", "", ["start", "--net=none"]),
    ("start --template acme/tool:", "", ["start", "--template", "acme/tool:v1"]),
    ("cp wo", "file", ["cp", "work.1:file"]),
    ("start -f odd", "", ["start", "-f", "odd $(touch ran) name"]),
    ("start --file=odd", "", ["start", "--file=odd $(touch ran) name"]),
    ("stop odd", "", ["stop", "odd"]),
    ("exec work.1 -- ls --det", "", ["exec", "work.1", "--", "ls", "--det"]),
]


@pytest.fixture(scope="module")
def stocked(module_hutch):
    """With a sandbox, an image's name, a secret, and some files that have no valid name."""
    module_hutch.start("work.1")
    module_hutch.run("secret", "set", "github", input="token")
    names = module_hutch.home / "images/names"
    names.mkdir(parents=True)
    for name in ("acme+tool:v1", "a$(touch ran)", "a\nb"):
        (names / f"{name}.json").touch()
    for name in ("g$(touch ran)", "g\nh"):
        (module_hutch.home / "secrets" / f"{name}.json").touch()
    strays = [module_hutch.home / "sandboxes" / name for name in ("wo$(touch ran)", "wo\nx")]
    for stray in strays:
        stray.mkdir()
    yield module_hutch
    for stray in strays:
        stray.rmdir()


@contextlib.contextmanager
def on_terminal(command, **options):
    master, slave = os.openpty()
    termios.tcsetwinsize(master, (50, 500))
    with subprocess.Popen(
        command,
        stdin=slave,
        stdout=slave,
        stderr=slave,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        **options,
    ) as process:
        try:
            yield master
        finally:
            process.kill()
            os.close(master)
            os.close(slave)


@pytest.mark.parametrize("shell", SHELLS)
def test_the_tab_key(stocked, tmp_path, shell):
    command, setup = SHELLS[shell]
    setup = setup.format(share=shlex.quote(str(stocked.program.parents[1] / "share")))
    (tmp_path / "odd $(touch ran) name").touch()
    env = stocked.env | {"TERM": "xterm", "HOME": str(tmp_path)}
    with on_terminal(command, cwd=tmp_path, env=env) as terminal:
        os.write(terminal, f"{setup}; show END\n".encode())
        read_until(terminal, b"<END>")
        for before, after, words in KEYSTROKES:
            # Control-A and Control-E go to the ends of the line.
            os.write(terminal, f"hutch {before}\t{after}\x01show \x05 END\n".encode())
            shown = read_until(terminal, b"<END>").decode()
            assert "<" + shown.rpartition("<hutch><")[2] == "".join(
                f"<{word}>" for word in [*words, "END"]
            )
    assert not (tmp_path / "ran").exists()


def offered(hutch, *words):
    return [line.split("\t")[0] for line in hutch.run("--complete", *words).stdout.splitlines()]


def commands(hutch):
    found = re.findall(r"^  (\w+(?: \w+)?)  +[A-Z]", hutch.run("--help").stdout, re.MULTILINE)
    assert len(found) > 50
    return found


def options(hutch, command):
    text = hutch.run(*command.split(), "--help").stdout
    return re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.MULTILINE)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["rm", ""], ["work.1"]),
        (["--json", "help", "secret", ""], ["set", "ls", "rm"]),
        (["browser", "start", "--session-id", ""], ["work.1"]),
        (["control", "work.1", ""], ["human", "agent"]),
        (["run", "--template", ""], ["host", "acme/tool:v1"]),
        (["run", "--secret", ""], ["github"]),
        (["call", "work.1", "browser_nav"], ["browser_navigate"]),
        (["screenshot", "-o", ""], [":files"]),
        (["cp", "work.1:a"], []),
        (["rm", "work.1", "-"], ["--force", "--json", "--help"]),
        (["resume", "work.1", ""], ["--json", "--help"]),
        (["run", "ls", "-"], []),
        (["frobnicate", ""], []),
        (["rm", "a", "b", "c", ""], ["work.1"]),
        (["resume", "a", "b", "c", ""], []),
        ([], []),
    ],
    ids=" ".join,
)
def test_candidates(stocked, words, expected):
    assert offered(stocked, *words) == expected


def test_completion_and_the_man_page_have_all_that_the_help_has(hutch):
    page = hutch.program.parents[1] / "share/man/man1/hutch.1"
    man = subprocess.run(
        ["man", "--warnings=w", "--local-file", page],
        env=os.environ | {"MANWIDTH": "80"},
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert (man.returncode, man.stderr) == (0, "")
    assert hutch.run("--version").stdout.split()[1] in man.stdout
    for command in commands(hutch):
        *family, last = command.split()
        flags = options(hutch, command)
        assert offered(hutch, *family, "").count(last) == 1
        assert offered(hutch, *family, last, "--") == [*flags, "--json", "--help"]
        assert re.search(rf"^   hutch {command}\b", man.stdout, re.MULTILINE)
        assert all(re.search(rf"^ +(-\w, )?{flag}\s", man.stdout, re.MULTILINE) for flag in flags)
    assert not hutch.home.exists()
