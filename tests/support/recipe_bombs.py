"""Config trees that are past a limit or hold a cycle, and the words that must be in each refusal."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from support import WATTRUN


def levels(first, line, count):
    """`line` for each n from 1, with p standing for n - 1."""
    return "\n".join([first, *(line.replace("%n", str(n)).replace("%p", str(n - 1)) for n in range(1, count))]) + "\n"


def includes(line, count):
    return {f"c{n}": line.replace("%n", str(n + 1)) for n in range(count)} | {
        "main": "defaults: [c0]",
        f"c{count}": "a: 1",
    }


BOMBS: dict[str, tuple[str, Callable[[], dict[str, str]]]] = {
    "file size": ("limit", lambda: {"main": "#" * (33 << 20)}),
    "flow nesting": ("nesting", lambda: {"main": "a: " + "[" * 1_000_000}),
    "block nesting": ("nesting", lambda: {"main": "".join(" " * n + "a:\n" for n in range(2000))}),
    "package nesting": ("nesting", lambda: {"main": "defaults:\n- ? g@" + "p." * 100_000 + "p\n  : x", "g/x": "a: 1"}),
    "aliases": ("aliases expand", lambda: {"main": levels("a0: &a0 [x]", "a%n: &a%n [*a%p, *a%p]", 40)}),
    "merge keys": (
        "aliases expand",
        lambda: {"main": levels("a0: &a0 {x: 1}", "a%n: &a%n {x: {<<: *a%p}, y: *a%p}", 40)},
    ),
    "alias cycle": ("cycle", lambda: {"main": "a: &a [*a]"}),
    "doubled text": ("expands", lambda: {"main": levels("a0: x", "a%n: ${a%p}${a%p}", 60)}),
    "doubled lists": ("expands", lambda: {"main": levels("a0: x", "a%n: ['${a%p}', '${a%p}']", 60)}),
    "doubled maps": ("expands", lambda: {"main": levels("a0: x", "a%n: {l: '${a%p}', r: '${a%p}'}", 60)}),
    "doubled arguments": ("expands", lambda: {"main": levels("a0: 1", "a%n: ${cond:1,[${a%p},${a%p}],0}", 60)}),
    "repetition": ("expands", lambda: {"main": "a: ${mul:[[]],1000000000000}"}),
    "squared integers": ("digits", lambda: {"main": levels("a0: 99", "a%n: ${mul:${a%p},${a%p}}", 60)}),
    "interpolation nesting": ("nesting", lambda: {"main": "a: " + "${" * 100_000 + "b" + "}" * 100_000}),
    "interpolation chain": ("levels", lambda: {"main": levels("", "a%p: ${a%n}", 10_000)}),
    "interpolation cycle": ("cycle", lambda: {"main": "a: ${b}\nb: x${a}"}),
    "cycle of nodes": ("cycle", lambda: {"main": "a: {x: '${b}', y: '${b}'}\nb: {x: '${a}', y: '${a}'}"}),
    "cycle through oc.select": ("cycle", lambda: {"main": "a: {b: '${oc.select:a}'}"}),
    "cycle through oc.decode": ("cycle", lambda: {"main": "a: ${oc.decode:${b}}\nb: \\${oc.decode:\\${b}}"}),
    "cycle through oc.create": ("cycle", lambda: {"main": "a: {b: '${oc.create:${c}}'}\nc: {b: '${oc.create:${a}}'}"}),
    "include cycle": ("cycle", lambda: {"main": "defaults: [b]", "b": "defaults: [main, main]"}),
    "include cycle by a growing path": ("cycle", lambda: {"main": "defaults: [g/x]", "g/x": "defaults: [../g/x]"}),
    "include depth": ("levels", lambda: includes("defaults: [c%n]", 100)),
    "doubled includes": ("entries", lambda: includes("defaults: [c%n@l, c%n@r]", 40)),
    "repeated large include": ("expands", lambda: includes("defaults: [c%n@l, c%n@r]", 12) | {"c12": str([0] * 9999)}),
}


def write_tree(folder: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        path = folder / f"{name}.yaml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    return folder


@dataclass
class Cost:
    status: int
    message: str
    cpu_seconds: float
    peak_mb: float


def resolve_and_measure(folder: Path) -> Cost:
    """GNU time measures, since a child of this process would start with this one's peak memory."""
    command = [
        "time",
        "-f",
        "%U %S %M",
        WATTRUN,
        "compose",
        "--config-dir",
        folder,
        "--config-name",
        "main",
        "--resolve",
    ]
    result = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    user, system, kilobytes = map(float, result.stderr.splitlines()[-1].split())
    return Cost(result.returncode, result.stderr, user + system, kilobytes / 1024)
