"""What metering costs on the simulated machine: a window from C, and the sampler beside a thread that only reads."""

import json
import subprocess

from support import BUILD

MOST_WINDOW_MICROSECONDS = 5
MOST_SAMPLER_RATIO = 2


def measure(*arguments: str) -> dict[str, float]:
    figures: dict[str, float] = json.loads(subprocess.check_output([str(BUILD / "bench/meter_cost"), *arguments]))
    return figures


def verdict(figure: float, most: float) -> str:
    return f"target {most:g}: {'met' if figure <= most else 'MISSED'}"


def main() -> None:
    print("Begin, end and free a window, with two cards and a RAPL package (simulated)")
    for call_seconds in (0, 0.005):
        windows = measure("windows", str(call_seconds))
        read = windows["read_seconds"] * 1e6
        print(f"  driver at {call_seconds * 1000:g} ms a call; one read of the counter's file takes {read:.2f} us")
        for label, key in (("one window after another", "consecutive_seconds"), ("a lone window", "lone_seconds")):
            median = windows[key] * 1e6
            print(f"    {label}: median {median:.2f} us ({verdict(median, MOST_WINDOW_MICROSECONDS)})")

    sampler = measure("sampler")
    ours, bare = sampler["sampler_cpu_share"], sampler["bare_cpu_share"]
    print(
        f"CPU time at 50 ms a poll, with two NVML cards and {sampler['files']} files of five other sources (simulated)"
    )
    print(f"  a thread that only sleeps and reads: {bare:.3%} of a core")
    print(f"  the sampler: {ours:.3%}, {ours / bare:.2f} times that ({verdict(ours / bare, MOST_SAMPLER_RATIO)})")


if __name__ == "__main__":
    main()
