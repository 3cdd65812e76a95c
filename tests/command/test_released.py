"""What each release offered is still here, and what it stored still opens."""

import csv
import json
import os
import re
import shutil
from pathlib import Path

import pytest
from support import abi, interface
from support.jobs import only_run, read_json, sh, show
from support.machine import Machine, idle_procfs
from support.release import RELEASES, lines_of

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def test_the_library_exports_what_its_headers_declare_and_no_more():
    declared = re.findall(r"^WATTRUN_API [^(]*?(\w+)\(", abi.header_text(), re.MULTILINE)
    assert interface.symbols() == sorted(declared)
    assert RELEASES


@each_release
def test_functions_constants_and_flags(release):
    assert set(lines_of(release / "symbols.txt")) - set(interface.symbols()) == set()
    assert set(lines_of(release / "constants.txt")) - set(interface.constants()) == set()
    assert set(lines_of(release / "flags.txt")) - set(interface.flags()) == set()


@each_release
def test_json_fields(release, monkeypatch):
    interface.record_runs(Path.cwd(), monkeypatch)
    present = interface.json_fields(Path.cwd(), monkeypatch)
    for path, kind in map(str.split, lines_of(release / "json.txt")):
        # Whether there is a warning, say, depends on the moment.
        parent = re.sub(r"\.\w+$", "", path)
        if present.get(parent) == "object":
            assert path in present
        assert present.get(path) in (None, kind) or kind == "null", path


def assert_holds(present, released, path):
    if isinstance(released, dict):
        for key, value in released.items():
            assert_holds(present[key], value, f"{path}.{key}")
    elif isinstance(released, list):
        assert len(present) == len(released), path
        for item, value in zip(present, released):
            assert_holds(item, value, f"{path}[]")
    else:
        assert present == (pytest.approx(released, rel=1e-9) if isinstance(released, float) else released), path


def copy_runs(release):
    shutil.copytree(release / "runs", "checkpoints")
    # Git dates files by the checkout, and another machine's unfinished journal counts as running while it is new.
    for journal in Path("checkpoints").rglob("*.jsonl"):
        os.utime(journal, (0, 0))


@each_release
@pytest.mark.parametrize("name", ["resumed", "tasks"])
def test_its_records_open_whole(wattrun, release, name):
    copy_runs(release)
    summary = read_json(release / f"{name}.json") | {"folder": str(only_run(name))}
    assert_holds(show(name), summary, name)
    rows = list(csv.DictReader(wattrun("export", name).stdout.splitlines()))
    assert_holds(rows, list(csv.DictReader(lines_of(release / f"{name}.csv"))), name)
    assert summary["run_id"] in wattrun("report", name, "--output", "-").stdout


@each_release
def test_its_run_resumes(wattrun, release):
    copy_runs(release)
    before = read_json(release / "resumed.json")
    with Machine(cards=2, sockets=1, dram=True) as machine:
        job = sh("cat $WATTRUN_CONFIG")
        config = wattrun("resume", "resumed", "--device", "cpu", "--", *job, env=machine.env | {"API_KEY": "k"}).stdout
    assert config.splitlines() == ["epochs: 3", "resume: true", "lr: 0.5", "warmup_lr: 0.5", "api_key: k"]
    after = show("resumed")
    assert_holds(after["attempts"][:2], before["attempts"], "attempts")
    assert after["energy_joules"] == pytest.approx(before["energy_joules"] + after["attempts"][2]["energy_joules"])


@pytest.fixture
def choose(wattrun, tmp_path):
    with Machine(cards=2, sockets=1, dram=True) as machine:
        arguments = ["choose", *interface.TRIALS, "--format", "json", "--", "true"]
        env = machine.env | {"XDG_CACHE_HOME": tmp_path, "WATTRUN_PROCFS": idle_procfs(tmp_path / "proc")}
        yield lambda: json.loads(wattrun(*arguments, env=env).stdout)


@each_release
def test_its_cached_choice_is_used(choose, release, tmp_path):
    assert not choose()["cached"]
    (entry,) = tmp_path.glob("wattrun/choices/*.json")
    # The key is of the machine, so the old entry borrows this one's.
    entry.write_text(json.dumps(read_json(release / "choice.json") | {"key": read_json(entry)["key"]}))
    choice, released = choose(), read_json(release / "resumed.json")["choice"]
    assert (choice["cached"], choice["device"]) == (True, released["device"])
    assert_holds(choice["results"], released["results"], "results")
