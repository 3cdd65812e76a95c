"""RAPL's perf route through the real system call, with the kernel's CPU clock in the place of an energy counter."""

import json
import os

import pytest

SOFTWARE_PMU, CPU_CLOCK = 1, 0


def test_a_real_perf_event_is_read_and_scaled(wattrun, tmp_path):
    files = {
        "type": SOFTWARE_PMU,
        "cpumask": min(os.sched_getaffinity(0)),
        "events/energy-pkg": f"event={CPU_CLOCK:#04x}",
        "events/energy-pkg.unit": "Joules",
        "events/energy-pkg.scale": "4e-8",
    }
    pmu = tmp_path / "bus/event_source/devices/power"
    (pmu / "events").mkdir(parents=True)
    for name, contents in files.items():
        (pmu / name).write_text(f"{contents}\n")
    env = {"WATTRUN_SYSFS": str(tmp_path), "CUDA_VISIBLE_DEVICES": ""}
    answer = json.loads(wattrun("devices", "--check", "--seconds", "1", "--format", "json", env=env).stdout)
    refusals = [warning["message"] for warning in answer["warnings"] if "perf" in warning["message"]]
    if refusals:
        pytest.skip(refusals[0])
    [package] = answer["devices"]
    assert (package["id"], package["verdict"]) == ("rapl:package-0", "ok")
    assert package["counter"]["mean_power_watts"] == pytest.approx(40, rel=0.1)
