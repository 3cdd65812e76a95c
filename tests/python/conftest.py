import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from support import PYTHON_PACKAGE
from support.machine import Machine


@pytest.fixture(autouse=True)
def _plain_process(monkeypatch, tmp_path):
    monkeypatch.setenv("PYTHONPATH", PYTHON_PACKAGE["PYTHONPATH"])
    monkeypatch.setattr(sys, "argv", ["train.py"])
    for name in ("CUDA_VISIBLE_DEVICES", "RANK", "LOCAL_RANK", "WATTRUN_DEVICE", "WATTRUN_CONFIG"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def python():
    """Runs a script in a new interpreter, and gives what it printed. The stand-in NVML can be had only there."""

    def run(source, env=None, path="script.py", before=()):
        Path(path).write_text("import os, sys, time, wattrun\n" + textwrap.dedent(source))
        command = [*before, sys.executable, "-W", "error", path]
        result = subprocess.run(command, env=os.environ | (env or {}), capture_output=True, text=True, timeout=200)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    return run


@pytest.fixture
def machine():
    """Two cards at 60 W and a package at 40 W."""
    with Machine(cards=2, sockets=1) as simulated:
        yield simulated


@pytest.fixture
def no_sensor(monkeypatch, tmp_path):
    monkeypatch.setenv("WATTRUN_SYSFS", str(tmp_path / "sys"))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
