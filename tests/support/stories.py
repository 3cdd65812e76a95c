"""Journals with rows, made from what a task did in each second, and what a report holds."""

import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from support.records import totals

HOSTILE = "</script><img src=x onerror=alert(1)>{{data}}<!--\"'&\\\x1b[2J\n=1+1,é"
TRAFFIC = ("disk_read_bytes", "disk_write_bytes", "network_sent_bytes", "network_received_bytes")


def _numbers(value, path=()):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _numbers(item, (*path, key))
    elif isinstance(value, int | float) and not isinstance(value, bool):
        yield path, value


def _state(second, sums, now, spans):
    """The totals after a second, with the levels of that second."""
    watts = {key: value for key, value in now.items() if re.fullmatch(r"(gpu|cpu|other)\d+", key)}
    state = totals(second, sums["cpus"], spans=spans, **{key: sums[key] for key in watts})
    gpus = [device for device in state["devices"] if device["component"] == "gpu"]
    levels = {"utilization_pct": now.get("use", 90), "memory_used_gb": now.get("gpu_gb", 10)}
    levels["temperature_c"] = now.get("celsius", 60)
    for device in state["devices"]:
        device["peak_power_watts"] = watts[device["id"]]
    for device in gpus:
        device |= {f"{kind}_{name}": level for name, level in levels.items() for kind in ("mean", "peak")}
        device |= {"memory_total_gb": 80, "power_limit_watts": 400, "mean_memory_busy_pct": 25}
    if gpus:
        state |= {f"mean_{name}": level for name, level in levels.items()}
        state |= {"mean_memory_used_gb": levels["memory_used_gb"] * len(gpus), "device_name": "Simulated GPU"}
    if watts:
        state["peak_power_watts"] = sum(watts.values()) + now.get("spike", 0)
    state["system"] |= {name: sums[name] for name in TRAFFIC}
    state["system"] |= {"mean_cpu_pct": now.get("cpus", 0) * 100 / 8, "mean_memory_pct": 50, "mean_disk_used_pct": 70}
    memory = now.get("memory_gb", 2)
    state["system"]["job"] |= {"mean_memory_gb": memory, "peak_memory_gb": memory, "limit_memory_gb": 64}
    return state


def tell(record, seconds, doing, skipped=(), **journal):
    """Adds a journal to a Record's attempt, with a row each second but for those `skipped`.

    `doing(second)` gives that second's watts by device (gpu0, cpu0), and may give cpus, use, gpu_gb, memory_gb,
    celsius, spike (watts too brief to cost energy), span, tokens and the bytes of TRAFFIC."""
    sums, states = defaultdict(float), []
    seconds_of = [doing(second) for second in range(seconds)]
    spans = {
        name: {"name": name, "count": 0, "duration_seconds": 0, "cpu_seconds": 0, "counts": {}}
        for name in dict.fromkeys(now["span"] for now in seconds_of if now.get("span"))
    }
    for second, now in enumerate(seconds_of):
        joules = sum(value for key, value in now.items() if re.fullmatch(r"(gpu|cpu|other)\d+", key))
        for key, value in now.items():
            sums[key] += value if key != "span" else 0
        if span := spans.get(now.get("span")):
            span["count"] += second == 0 or seconds_of[second - 1].get("span") != now["span"]
            span["duration_seconds"] += 1
            span["cpu_seconds"] += now.get("cpus", 0)
            if joules:
                span |= {"energy_joules": span.get("energy_joules", 0) + joules, "uncertainty_joules": 2}
            if "tokens" in now:
                span["counts"]["tokens"] = span["counts"].get("tokens", 0) + now["tokens"]
        states.append(json.loads(json.dumps(_state(second + 1, sums, now, list(spans.values())))))
    paths = [path for path, _ in _numbers(states[-1])]
    rows = [dict(_numbers(state)) for second, state in enumerate(states) if second not in skipped]
    for path in paths:
        *parents, field = path
        place = states[0]
        for step in parents:
            place = place[step]
        place.setdefault(field, 0)
    return record.journal(
        states[0], columns=paths, rows=[[row.get(path, 0) for path in paths] for row in rows], **journal
    )


def configure(record, config):
    """JSON is YAML too."""
    (record.attempt_folder / "resolved.yaml").write_text(json.dumps(config))
    return record


def page_data(path: Path | str) -> Any:
    (text,) = re.findall(r'<script type="application/json" id="data">(.*?)</script>', Path(path).read_text(), re.DOTALL)
    return json.loads(text)


def joules_drawn(timeline: Any, *names: str) -> Any:
    edges = timeline["edges_seconds"]
    return sum(
        (watts or 0) * (end - start)
        for name in names
        for watts, start, end in zip(timeline["series"][name], edges, edges[1:], strict=False)
    )
