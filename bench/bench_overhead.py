"""What watching a job costs: one reading of the host, a recorded run beside its job, and a crowd of other processes."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Mapping
from pathlib import Path

import psutil
from support import BUILD, WATTRUN
from support.machine import Machine

MOST_READING_RATIO = 1.5
MOST_SHARE_OF_JOB_PCT = 0.5
MOST_CROWD_RATIO = 1.25
BUSY_CPU_SECONDS, QUIET_SECONDS, ROUNDS = 20, 3, 3

BUSY = f"""
import os, time
for _ in range(len(os.sched_getaffinity(0))):
    if os.fork() == 0:
        while time.process_time() < {BUSY_CPU_SECONDS}:
            sum(range(100000))
        os._exit(0)
for _ in os.sched_getaffinity(0):
    os.wait()
"""


def verdict(figure: float, most: float) -> str:
    return f"target {most:g}: {'met' if figure <= most else 'MISSED'}"


def read_with_psutil() -> object:
    return psutil.cpu_times(), psutil.virtual_memory(), psutil.disk_io_counters(), psutil.net_io_counters()


def time_reading() -> None:
    figures = json.loads(subprocess.check_output([BUILD / "bench/system_cost"]))
    ours, bare = figures["reading_seconds"], figures["bare_seconds"]
    peer = statistics.median(timeit.repeat(read_with_psutil, number=1, repeat=501))
    print("One reading of the host's CPU, memory, disks and network (median)")
    print(f"  bare reads of the four files: {bare * 1e6:.1f} us")
    print(f"  wattrun: {ours * 1e6:.1f} us, {ours / bare:.2f} times that ({verdict(ours / bare, MOST_READING_RATIO)})")
    print(f"  psutil: {peer * 1e6:.0f} us, {peer / bare:.1f} times")


def cpu_seconds(job: list[str], env: Mapping[str, str]) -> tuple[float, float]:
    """Of a recorded run: all of wattrun's own from start to exit, its guardian's included, and the job's."""
    with tempfile.TemporaryDirectory() as folder:
        command = [WATTRUN, "--quiet", "--name", "bench", "--root", folder, "--json", "summary.json", "--", *job]
        process = subprocess.Popen(command, cwd=folder, env=os.environ | dict(env), stdin=subprocess.DEVNULL)
        _, process.returncode, used = os.wait4(process.pid, 0)
        if process.returncode != 0:
            sys.exit("the run failed")
        of_job: float = json.loads(Path(folder, "summary.json").read_text())["system"]["job"]["cpu_seconds"]
    return used.ru_utime + used.ru_stime - of_job, of_job


def time_busy_job() -> None:
    print(f"wattrun's CPU time while it meters and records a job that keeps {len(os.sched_getaffinity(0))} cores busy")
    with Machine(cards=2, sockets=1, dram=True) as machine:
        start = time.monotonic()
        ours, job = cpu_seconds([sys.executable, "-S", "-c", BUSY], machine.env)
        seconds = time.monotonic() - start
    share = 100 * ours / job
    print(
        f"  two cards, a RAPL package and DRAM (simulated): {ours * 1000:.0f} ms, {share:.2f}% of the job's {job:.0f} s"
        f" ({verdict(share, MOST_SHARE_OF_JOB_PCT)})"
    )
    # wattrun's cost goes with the time that passes, so a job that waits for a core makes it look larger.
    if seconds > 1.15 * BUSY_CPU_SECONDS:
        alone = share * BUSY_CPU_SECONDS / seconds
        print(f"  other work made the job take {seconds:.0f} s; with the cores to itself that would be {alone:.2f}%")


def cost_beside(others: int) -> float:
    crowd = []
    try:
        for _ in range(others):
            crowd.append(subprocess.Popen(["sleep", "600"]))
        time.sleep(0.5)
        return statistics.median(cpu_seconds(["sleep", str(QUIET_SECONDS)], {})[0] for _ in range(ROUNDS))
    finally:
        for process in crowd:
            process.kill()
            process.wait()


def time_crowds() -> None:
    few, many = cost_beside(10), cost_beside(1000)
    print(f"wattrun's CPU time for a recorded job that sleeps {QUIET_SECONDS} s (median of {ROUNDS})")
    print(f"  beside 10 unrelated processes: {few * 1000:.1f} ms")
    print(f"  beside 1,000: {many * 1000:.1f} ms, {many / few:.2f} times ({verdict(many / few, MOST_CROWD_RATIO)})")


if __name__ == "__main__":
    time_reading()
    time_busy_job()
    time_crowds()
