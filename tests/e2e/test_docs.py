"""The docs against the tree and the program: links, paths, verbs and flags."""

import functools
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

TOP = Path(__file__).parents[2]
PAGES = [
    TOP / "README.md",
    TOP / "CHANGELOG.md",
    *sorted(TOP.glob("docs/*.md")),
    *sorted(TOP.glob("sdk/*/README.md")),
]
BLOCK = re.compile(r"^```.*?\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SPAN = re.compile(r"`([^`]+)`")
# share/hutch and share/systemd are folders of an install.
SOURCE_PATH = re.compile(
    r"(?<![\w/.~-])(?:\./)?((?:bench|cmake|demo|docs|examples|packaging|scripts|sdk|src|tests"
    r"|share(?!/(?:hutch|systemd|man|doc|bash-completion|zsh|fish)\b))/[\w./*-]*)"
)
# At the start of a line, or after a prompt, a pipe, `$(`, `&&` or another program's `--`.
COMMAND = re.compile(r"(?:^|[$|&] |\$\(|-- )(?:[A-Z_]+=\S+ )*hutch +(.+)", re.MULTILINE)


def prose(page):
    return BLOCK.sub("", page.read_text())


def code(page):
    """Its blocks, and the spans in its prose."""
    spans = [" ".join(span.split()) for span in SPAN.findall(prose(page))]
    return BLOCK.findall(page.read_text()) + spans


def links(page):
    """(file, anchor) of each relative link."""
    for target in re.findall(r"\]\((?!\w+:)([^)]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def commands(page):
    """The words after `hutch` in each command, up to where Hutch's own end."""
    for text in code(page):
        for line in COMMAND.findall(text):
            words = shlex.shlex(line, posix=True, punctuation_chars=True)
            words.whitespace_split = True
            own = []
            for word in words:
                if word in ("--", "|", "&", "&&", ";", ")"):
                    break
                own.append(word.strip("[]"))
            yield own


class Program:
    """What the installed program's help says that it takes."""

    def __init__(self, hutch):
        self.help = functools.cache(lambda verb: hutch.run(*verb.split(), "--help").stdout)
        self.verbs = re.findall(r"^  (\w+(?: \w+)?)  ", self.help(""), re.MULTILINE)

    def unknown(self, words):
        """The words of a command that are no verb, or no flag of that verb."""
        verb = next((v for v in self.verbs if v.split() == words[: len(v.split())]), "")
        if not verb and len(words) == 1 and any(v.startswith(words[0] + " ") for v in self.verbs):
            return []  # A family of verbs, such as `hutch image`.
        if not verb and words[0].islower() and not words[0].startswith("-"):
            return words[:2]
        known = ["--help"] if verb else ["--help", "--complete"]  # The help leaves these out.
        known += re.findall(r"(?<![\w-])--?\w[\w-]*", self.help(verb))
        flags = [word.partition("=")[0] for word in words if re.match(r"--?\w", word)]
        return [flag for flag in flags if flag not in known]


@pytest.fixture(scope="module")
def program(module_hutch):
    return Program(module_hutch)


def test_links_and_anchors_resolve():
    found = [(page, *link) for page in PAGES for link in links(page)]
    assert found
    assert not [
        f"{page.relative_to(TOP)}: {target.name}#{anchor}"
        for page, target, anchor in found
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]


def test_the_readme_lists_every_page():
    table = PAGES[0].read_text().partition("\n## Documentation\n")[2]
    assert not [page for page in PAGES[1:] if f"]({page.relative_to(TOP)})" not in table]


def test_the_reference_is_what_the_tables_give(hutch, tmp_path):
    """If not, run `make reference`."""
    pages = tmp_path / "pages"
    pages.mkdir()
    generator = [sys.executable, "-B", TOP / "scripts/reference/generate.py"]
    subprocess.run([*generator, hutch.program, pages], env=hutch.env, check=True, timeout=120)
    assert any(pages.iterdir())
    for page in pages.iterdir():
        assert (TOP / "docs" / page.name).read_text() == page.read_text()


def test_source_paths_exist():
    found = [(p, path) for p in PAGES for text in code(p) for path in SOURCE_PATH.findall(text)]
    assert found
    assert not [
        f"{page.relative_to(TOP)}: {path}"
        for page, path in found
        # A word in capitals stands for a name of the reader's.
        if not any(
            any(base.glob(re.sub(r"[A-Z]{3,}", "*", path).rstrip("/")))
            for base in (TOP, page.parent)
        )
    ]


def test_commands_use_verbs_and_flags_that_the_program_knows(program):
    found = [(page, words) for page in PAGES for words in commands(page)]
    assert found
    assert not [
        f"{page.relative_to(TOP)}: hutch {shlex.join(words)}: {unknown}"
        for page, words in found
        if (unknown := program.unknown(words))
    ]


def test_a_wrong_command_would_be_noticed(program, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "```sh\nhutch exec box -w src -- ls --all  # --fine\n"
        "true | hutch secret set a --hots b\n```\n"
        "Then `hutch browser launch`, or `hutch stop box\n--force`.\n"
    )
    verdicts = [program.unknown(words) for words in commands(page)]
    assert verdicts == [[], ["--hots"], ["browser", "launch"], ["--force"]]
