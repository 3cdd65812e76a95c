"""`wattrun show` on generated records: a long one and a wide one, beside reading them with Python's json."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

from support import WATTRUN
from support.records import generate

DAY = 86400


def show(folder: Path, joules: float) -> tuple[float, float]:
    """Seconds and peak MB. GNU time starts it, since a child of Python would begin with Python's memory."""
    start = time.perf_counter()
    result = subprocess.run(
        ["time", "-f", "%M", WATTRUN, "show", "--format", "json", folder], capture_output=True, check=True
    )
    seconds = time.perf_counter() - start
    if abs(json.loads(result.stdout)["energy_joules"] / joules - 1) > 1e-9:
        raise SystemExit(f"wrong energy for {folder}")
    return seconds, int(result.stderr) / 1000


def python_seconds(folder: Path) -> float:
    start = time.perf_counter()
    for path in folder.rglob("*.jsonl"):
        with path.open("rb") as journal:
            for line in journal:
                json.loads(line)
    return time.perf_counter() - start


def measure(label: str, hosts: int, seconds: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        joules = generate(folder, hosts, 8, seconds)
        size = sum(path.stat().st_size for path in folder.rglob("*.jsonl")) / 1e6
        ours, memory = show(folder, joules)
        ratio = python_seconds(folder) / ours
        print(
            f"  {label:>12}: {size:6.0f} MB read in {ours:6.3f} s and {memory:5.1f} MB; {ratio:.1f} times json's speed"
        )


def main() -> None:
    print("One host with 8 GPUs")
    for days in (1, 30):
        measure(f"{days} days", 1, days * DAY)
    print("Ten minutes on hosts with 8 GPUs")
    for hosts in (100, 300, 1000):
        measure(f"{hosts} hosts", hosts, 600)


if __name__ == "__main__":
    main()
