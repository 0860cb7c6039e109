"""Fills the table of caps, caps.md, with the values that the source has.

`{STEM.NAME unit}` is the constant NAME of the file STEM.c or STEM.h, where STEM may begin with
folders, or be `*`. A NAME in lower case is a parameter of a table there, and stands for its `.max`.
"""

import ast
import functools
import operator
import re
from pathlib import Path

HERE = Path(__file__).parent
SOURCE = HERE.parents[1] / "src"
OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.LShift: operator.lshift,
}
# The largest that divides a value, and is no more than it, is used.
UNITS = {
    "": {1: "", 10**6: " million"},
    "bytes": {1: " bytes", 1 << 10: " KiB", 1 << 20: " MiB", 1 << 30: " GiB"},
    "ms": {1: " ms", 1000: " s", 60_000: " min", 3_600_000: " h", 86_400_000: " days"},
    "s": {1: " s", 60: " min", 3600: " h", 86_400: " days"},
}


@functools.cache
def sources() -> dict[Path, str]:
    comment = re.compile(r"/\*.*?\*/", re.DOTALL)
    return {path: comment.sub("", path.read_text()) for path in sorted(SOURCE.rglob("*.[ch]"))}


def constant(stem: str, name: str) -> int:
    if name.islower():
        pattern = rf'\{{"{name}",(?:(?!\{{").)*?\.max = ([^,}}]+)'
    else:
        pattern = rf"(?:\b{name} =|#define {name} )([^,;}}\n]+)"
    found = {
        evaluate(path.stem, match[1])
        for path, text in sources().items()
        if (path.with_suffix("").match(stem) if stem else path.suffix == ".h")
        and (match := re.search(pattern, text, re.DOTALL))
    }
    if len(found) != 1:
        raise LookupError(f"{stem}.{name} has {len(found)} values in the source")
    return found.pop()


def evaluate(stem: str, expression: str) -> int:
    def value(node: ast.expr) -> int:
        if isinstance(node, ast.BinOp):
            return int(OPERATORS[type(node.op)](value(node.left), value(node.right)))
        if not isinstance(node, ast.Name):
            return int(ast.literal_eval(node))
        try:
            return constant(stem, node.id)
        except LookupError:
            return constant("", node.id)

    plain = re.sub(r"(?<=\d)U?L+\b|\(\w+_t\)|U?INT64_C", "", expression)
    return value(ast.parse(plain.strip(), mode="eval").body)


def shown(match: re.Match[str]) -> str:
    number, units = constant(match[1], match[2]), UNITS[match[3] or ""]
    size = max(size for size in units if number % size == 0)
    return f"{number // size:,}{units[size]}"


def page() -> str:
    return re.sub(r"\{([\w/*]+)\.(\w+) ?(\w+)?\}", shown, (HERE / "caps.md").read_text().rstrip())
