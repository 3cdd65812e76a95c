"""Pins this build as a release, in tests/released/VERSION. CONTRIBUTING.md says when and how."""

import shutil
from pathlib import Path

import pytest

from support import ROOT, abi, interface

RELEASED = ROOT / "tests/released"
RELEASES = sorted(folder for folder in RELEASED.glob("*") if folder.is_dir())


def lines_of(path):
    return path.read_text().splitlines()


def pin(monkeypatch):
    version = interface.output("--version").split()[-1]
    release, scratch = RELEASED / version, Path(f"/tmp/wattrun-{version}")
    release.mkdir(parents=True)
    scratch.mkdir()
    # A run resumes in its working folder, and every machine has this one.
    monkeypatch.chdir("/tmp")
    monkeypatch.setenv("XDG_CACHE_HOME", str(scratch / "cache"))
    interface.record_runs(scratch, monkeypatch)
    shutil.copytree(scratch / "runs", release / "runs")
    (entry,) = scratch.glob("cache/wattrun/choices/*.json")
    shutil.copy(entry, release / "choice.json")
    for name in ("resumed", "tasks"):
        (release / f"{name}.json").write_text(interface.output("show", name, "--format", "json"))
        (release / f"{name}.csv").write_text(interface.output("export", name))
    fields = interface.json_fields(scratch, monkeypatch)
    for name, lines in {
        "symbols": interface.symbols(),
        "constants": interface.constants(),
        "flags": interface.flags(),
        "python": interface.python_names(),
        "json": [f"{path} {kind or 'null'}" for path, kind in fields.items()],
    }.items():
        (release / f"{name}.txt").write_text("\n".join(lines) + "\n")
    abi.describe().write(release / "libwattrun.abi")
    shutil.rmtree(scratch)


if __name__ == "__main__":
    pin(pytest.MonkeyPatch())
