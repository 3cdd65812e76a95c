"""The numbers in the summary of a job."""

import json
import os
import subprocess
from pathlib import Path

import psutil
import pytest
from support import PROGRAMS
from support.jobs import codes, python, read_json, sh
from support.machine import Machine

NO_SENSOR = {"WATTRUN_SYSFS": "/none", "CUDA_VISIBLE_DEVICES": ""}
BURN = "import time\nwhile time.process_time() < {}: pass\n"


def summary_of(wattrun, *arguments, **options):
    result = wattrun("--json", "s.json", *arguments, **options)
    return read_json("s.json"), result


def test_without_a_sensor_energy_is_absent_and_the_estimate_labelled(wattrun):
    rates = ["--watts-per-cpu", 5, "--carbon-intensity", 400, "--pue", 1.5, "--price", 0.2]
    summary, result = summary_of(wattrun, *rates, "--", *python(BURN.format(0.1)), env=NO_SENSOR)
    joules = 5 * summary["system"]["job"]["cpu_seconds"]
    assert summary["energy_joules"] is None
    assert "energy_joules" in summary["unmeasured"]
    assert "no_sensor" in codes(summary)
    assert summary["estimated_cpu_energy_joules"] == pytest.approx(joules)
    assert summary["footprint"]["co2e_grams"] == pytest.approx(joules / 3.6e6 * 1.5 * 400)
    assert summary["footprint"]["cost"] == pytest.approx(joules / 3.6e6 * 1.5 * 0.2)
    assert summary["footprint"]["estimated"]
    assert "estimated" in result.stderr
    assert "\x1b" not in result.stderr


def test_a_rate_of_zero_is_a_rate(wattrun):
    summary, _ = summary_of(wattrun, "--carbon-intensity", 0, "--", "true")
    assert (summary["footprint"]["co2e_grams"], summary["footprint"]["cost"]) == (0, None)


def test_energy_on_the_simulated_machine(wattrun):
    with Machine(cards=2, sockets=1) as machine:
        summary, result = summary_of(wattrun, "--", *machine.load("gpu0", 260, 0.6), env=machine.env)
    idle_watts = 60 + 60 + 40
    truth = float(result.stdout) + idle_watts * (summary["duration_seconds"] - 0.6)
    assert summary["energy_joules"] == pytest.approx(truth, abs=summary["uncertainty_joules"] + 0.03 * truth)
    assert summary["energy_joules"] == pytest.approx(summary["gpu_energy_joules"] + summary["cpu_energy_joules"])
    assert summary["estimated_cpu_energy_joules"] is None
    assert summary["device"] == "gpu"


@pytest.mark.parametrize("mode", [[], ["--nproc", 1]], ids=["plain", "guarded"])
def test_cpu_time_covers_children_and_orphans_once(wattrun, mode):
    code = BURN.format(0.15) + "print(time.process_time())"
    # The pipe's reader waits for the orphan, whose parent does not.
    job = [*sh('"$@"; ("$@" &) | cat'), "sh", *python(code)]
    summary, result = summary_of(wattrun, *mode, "--", *job)
    own = sum(map(float, result.stdout.split()))
    assert own - 0.03 <= summary["system"]["job"]["cpu_seconds"] < own + 0.12


def test_children_that_nobody_waits_for_count_as_last_seen(wattrun):
    code = """
import os, signal, time
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
for _ in range(3):
    done, theirs = os.pipe()
    if os.fork() == 0:
        while time.process_time() < 0.1: pass
        time.sleep(0.4)
        os._exit(0)
    os.close(theirs)
    os.read(done, 1)
time.sleep(0.3)
print(time.process_time())
"""
    summary, result = summary_of(wattrun, "--", *python(code))
    assert summary["system"]["job"]["cpu_seconds"] - float(result.stdout) == pytest.approx(0.3, abs=0.07)
    assert "unwaited_children" in codes(summary)
    assert "unwaited_children" not in codes(summary_of(wattrun, "--", *sh("sleep 0.3; true"))[0])


def test_memory_that_workers_share_counts_once(wattrun):
    code = """
import os, time
data = b'x' * (100 << 20)
for _ in range(3):
    if os.fork() == 0:
        time.sleep(0.6)
        os._exit(0)
for _ in range(3):
    os.wait()
"""
    job = summary_of(wattrun, "--", *python(code))[0]["system"]["job"]
    assert 100 <= job["peak_memory_gb"] * 1024 < 180
    assert job["peak_processes"] == 4
    assert job["limit_cpus"] <= len(os.sched_getaffinity(0))


def test_disk_writes_are_those_that_psutil_sees(wattrun):
    code = (
        "import os, psutil\nopen('data', 'wb').write(bytes(8 << 20))\nprint(psutil.Process().io_counters().write_bytes)"
    )
    summary, result = summary_of(wattrun, "--", python("")[0], "-B", "-c", code)
    assert summary["system"]["job"]["disk_write_bytes"] == pytest.approx(int(result.stdout), abs=65536)
    assert summary["system"]["peak_disk_used_pct"] == pytest.approx(psutil.disk_usage(".").percent, abs=1)


def test_other_work_is_warned_of(wattrun):
    Path("proc").mkdir()
    Path("proc/stat").write_text("cpu  0 0 0 0 0 0 0 0\ncpu0 0\n")
    env = {"WATTRUN_PROCFS": str(Path("proc").resolve())}
    assert "busy_host" not in codes(summary_of(wattrun, "--", "true", env=env)[0])
    summary, _ = summary_of(wattrun, "--", *sh("printf 'cpu  500 0 0 0 0 0 0 0\ncpu0 0\n' >proc/stat"), env=env)
    assert "busy_host" in codes(summary)
    assert summary["system"]["other_cpu_seconds"] == pytest.approx(5, abs=0.3)


def test_host_readings_lie_between_two_of_psutils():
    def cpu_seconds():
        times = psutil.cpu_times()
        total = sum(times) - times.guest - times.guest_nice
        return total, total - times.idle - times.iowait

    def network_bytes():
        return sum(card.bytes_recv for name, card in psutil.net_io_counters(pernic=True).items() if name != "lo")

    before = cpu_seconds()
    ours = json.loads(subprocess.check_output([PROGRAMS / "system_reading"]))
    after, memory = cpu_seconds(), psutil.virtual_memory()
    # The kernel's count of time spent waiting for a disk can fall.
    assert before[0] - 0.1 <= ours["cpu_total_seconds"] <= after[0] + 0.1
    assert before[1] - 0.001 <= ours["cpu_busy_seconds"] <= after[1] + 0.001
    assert ours["cpu_count"] == psutil.cpu_count()
    assert ours["memory_total_bytes"] == memory.total
    assert ours["memory_available_bytes"] == pytest.approx(memory.available, abs=memory.total / 10)
    # psutil adds in stacked disks and bridges too.
    assert 0 < ours["disk_read_bytes"] <= psutil.disk_io_counters().read_bytes
    assert ours["network_received_bytes"] <= network_bytes()
