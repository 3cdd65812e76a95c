"""What a report holds. tests/integration/test_browser.py checks how it is drawn."""

import json
import os
import random
import re
import signal
import time
from html.parser import HTMLParser
from pathlib import Path

import pytest
from support.jobs import finish, only_run, sh, show, until_file, wait_for
from support.machine import Machine
from support.records import START, Record, generate, totals
from support.stories import HOSTILE, configure, joules_drawn, page_data, tell


@pytest.fixture
def report(wattrun):
    def run(*runs):
        path = wattrun("report", *runs).stdout.removesuffix("\n")
        data = page_data(path)
        return data if len(runs) > 1 else data["runs"][0]

    return run


def steady(**doing):
    return lambda _: doing


def test_each_part_is_drawn_second_by_second(report):
    def doing(second):
        return {"gpu0": 100 + second, "gpu1": 50, "cpu0": 40, "cpus": 2, "use": 10 * second, "disk_read_bytes": 1000}

    tell(Record().attempt(), 4, doing)
    timeline = report()["timeline"]
    assert timeline["edges_seconds"] == [0, 1, 2, 3, 4]
    assert timeline["series"] == {
        "gpu_watts": [150, 151, 152, 153],
        "cpu_watts": [40] * 4,
        "peak_watts": [190, 191, 192, 193],
        "gpu_utilization_pct": [0, 10, 20, 30],
        "job_cpu_pct": [25] * 4,
        "host_cpu_pct": [25] * 4,
        "gpu_memory_gb": [20] * 4,
        "job_memory_gb": [2] * 4,
        "mean_temperature_c": [60] * 4,
        "peak_temperature_c": [60] * 4,
        "disk_read_bytes_per_second": [1000] * 4,
        "disk_write_bytes_per_second": [0] * 4,
        "network_sent_bytes_per_second": [0] * 4,
        "network_received_bytes_per_second": [0] * 4,
    }


def test_a_long_run_keeps_its_energy_and_its_one_second_peak(report):
    joules = generate(Path("long"), gpus=2, seconds=5000)
    timeline = report("long")["timeline"]
    peaks = timeline["series"]["peak_watts"]
    assert 450 < len(peaks) <= 900
    assert joules_drawn(timeline, "gpu_watts", "cpu_watts") == pytest.approx(joules, rel=1e-5)
    assert [timeline["edges_seconds"][at] for at, watts in enumerate(peaks) if watts > 1100] == [2496]
    assert max(peaks) == pytest.approx(show("long")["peak_power_watts"], abs=1.5)


def test_with_no_sensor_the_estimate_is_drawn_apart(report):
    tell(Record().attempt(watts_per_cpu=5), 3, steady(cpus=2))
    series = report()["timeline"]["series"]
    assert [name for name in series if name.endswith("_watts")] == ["estimated_cpu_watts"]
    assert series["estimated_cpu_watts"] == [10, 10, 10]


def test_tasks_add_up_but_their_host_counts_once(report):
    record = Record().attempt(task_count=3)
    tell(record, 3, steady(gpu0=100, cpus=1, use=20, disk_read_bytes=500))
    tell(record, 3, steady(gpu1=100, gpu2=100, cpu0=30, cpus=1, use=80, disk_read_bytes=500))
    tell(record, 2, steady(gpu0=7, cpus=2, use=60, disk_read_bytes=60), host="n2", start_unix_seconds=START + 1001)
    run = report()
    series = run["timeline"]["series"]
    assert series["gpu_watts"] == [300, 307, 307]
    assert series["disk_read_bytes_per_second"] == [500, 560, 560]
    assert series["gpu_utilization_pct"] == [60, 60, 60]
    # Another task of n1 meters its CPU.
    assert series["estimated_cpu_watts"] == [None, 7, 7]
    assert joules_drawn(run["timeline"], "estimated_cpu_watts") == run["summary"]["estimated_cpu_energy_joules"]


@pytest.mark.parametrize("skew", [-7200, 7200])
def test_a_host_with_a_wrong_clock_is_drawn_with_the_others(report, skew):
    record = tell(Record().attempt(), 3, steady(gpu0=100))
    tell(record, 3, steady(gpu0=1), host="n2", start_unix_seconds=START + 1000 + skew)
    assert report()["timeline"]["series"]["gpu_watts"] == [101] * 3


def test_a_clock_that_was_set_back_gives_no_pause(report):
    record = tell(Record().attempt(), 2, steady(gpu0=1))
    tell(record.attempt(), 2, steady(gpu0=1), start_unix_seconds=START)
    assert [attempt["pause_seconds"] for attempt in report()["timeline"]["attempts"]] == [None, None]


def test_attempts_lie_end_to_end_and_gaps_and_spans_are_marked(report):
    def doing(second):
        return {"gpu0": 10 * second + 1, "span": "train" if second < 2 else None}

    record = tell(Record().attempt(), 12, doing, skipped=range(3, 10), status=None)
    record.attempt()
    tell(record.attempt(), 2, steady(gpu0=5, span="test"))
    timeline = report()["timeline"]
    assert timeline["series"]["gpu_watts"] == [1, 11, 21, *[66] * 8, 111, 5, 5]
    assert timeline["series"]["gap_share"] == [None] * 3 + [1] * 8 + [None] * 3
    assert timeline["series"]["gpu_utilization_pct"] == [90] * 3 + [None] * 8 + [90] * 3
    assert [(a["attempt"], a["first_bin"], a["pause_seconds"]) for a in timeline["attempts"]] == [
        (0, 0, None),
        (2, 12, 1988),
    ]
    assert timeline["spans"] == [
        {"name": "train", "share": [1, 1] + [None] * 12},
        {"name": "test", "share": [None] * 12 + [1, 1]},
    ]


@pytest.mark.parametrize("seed", range(5))
def test_the_chart_holds_the_summary_s_energy(report, seed):
    draw = random.Random(seed)
    record = Record()
    for _ in range(draw.randint(1, 3)):
        record.attempt()
        for host in range(draw.randint(1, 3)):
            seconds, sensors = draw.randint(1, 500), draw.choice([["gpu0"], ["gpu0", "cpu0"]])
            tell(
                record,
                seconds,
                lambda _, sensors=sensors: {name: draw.uniform(1, 400) for name in sensors} | {"cpus": draw.random()},
                skipped=draw.sample(range(seconds), seconds // 2),
                host=f"n{host}",
                start_unix_seconds=START + draw.uniform(0, 20),
            )
    run = report()
    for part in ("gpu", "cpu", "estimated_cpu"):
        drawn = joules_drawn(run["timeline"], f"{part}_watts") if f"{part}_watts" in run["timeline"]["series"] else None
        assert (drawn or 0) == pytest.approx(run["summary"][f"{part}_energy_joules"] or 0, rel=1e-5)


def test_a_metered_run_is_drawn_while_it_is_live_and_after(report, family):
    with Machine(cards=1, sockets=1) as machine:
        job = family.start("--name", "live", "--record-interval", 0.05, "--", *sh(until_file("go")), env=machine.env)
        wait_for(lambda: sum(len(p.read_text().splitlines()) for p in Path().rglob("*.jsonl")) > 12)
        live = report("live")
        Path("go").touch()
        finish(job)
    ended = report("live")
    assert (live["summary"]["status"], ended["summary"]["status"]) == ("running", "succeeded")
    for run in (live, ended):
        drawn = joules_drawn(run["timeline"], "gpu_watts", "cpu_watts")
        assert drawn == pytest.approx(run["summary"]["energy_joules"], abs=0.02)
    assert (only_run("live") / "wattrun/report.html").is_file()


def without_facts(summary):
    return summary | {key: [item | {"facts": None} for item in summary[key]] for key in ("attempts", "hosts")}


def test_a_real_run_that_was_frozen_killed_and_resumed(report, wattrun, family):
    def rows():
        return sum(len(path.read_text().splitlines()) for path in Path().rglob("*.jsonl"))

    script = f"$W mark begin work; {until_file('go')}; $W mark end work items=3"
    with Machine(cards=2, sockets=1, dram=True) as machine:
        job = family.start("--name", "hard", "--record-interval", 0.05, "--", *sh(script), env=machine.env)
        wait_for(lambda: rows() > 8)
        job.send_signal(signal.SIGSTOP)
        time.sleep(2.5)
        before = rows()
        job.send_signal(signal.SIGCONT)
        wait_for(lambda: rows() > before + 8)
        job.kill()
        finish(job, -9)
        family.assert_gone()
        Path("go").touch()
        wattrun("resume", "hard", env=machine.env)
    run, summary = report("hard"), show("hard")
    assert without_facts(run["summary"]) == without_facts(summary)
    assert [attempt["attempt"] for attempt in run["timeline"]["attempts"]] == [0, 1]
    assert 1 in run["timeline"]["series"]["gap_share"]
    for part in ("gpu", "cpu", "dram"):
        drawn = joules_drawn(run["timeline"], f"{part}_watts")
        assert drawn == pytest.approx(summary[f"{part}_energy_joules"], abs=0.02)


def test_absurd_numbers_in_a_journal_never_stop_the_report(wattrun):
    draw = random.Random(0)
    record = tell(Record().attempt(), 5, steady(gpu0=390, cpu0=50, cpus=1, span="s", tokens=3))
    sound = record.path.read_text()
    tell(record, 5, steady(gpu0=100, span="s"), host="n2")
    tell(Record("other").attempt(), 2, steady(gpu0=1))
    (path,) = record.attempt_folder.glob("*n1.jsonl")
    absurd = ["0", "-1", "1e308", "-1e308", "1e-308", "1e12", "null", '"x"', "[]", "{}"]
    for _ in range(40):
        share = draw.choice([0.01, 0.1, 0.5])
        path.write_text(
            re.sub(
                r'(?<=[:,])(?<!"format_version":)[\d.]+',
                lambda number, share=share: draw.choice(absurd) if draw.random() < share else number[0],
                sound,
            )
        )
        wattrun("report", "trial", "other", "--output", "r.html")
        assert 1 <= len(page_data("r.html")["runs"][0]["timeline"]["edges_seconds"]) - 1 <= 901


def test_damage_is_skipped_and_counted(wattrun):
    record = tell(Record().attempt(), 6, steady(gpu0=100))
    lines = record.path.read_bytes().splitlines(keepends=True)
    lines[3], lines[5] = b"\0\xff junk\n", lines[5][:20] + b"\n"
    record.path.write_bytes(b"\xef\xbb\xbf" + b"".join(lines).replace(b"\n", b"\r\n"))
    (record.attempt_folder / "resolved.yaml").write_text("a: [")
    result = wattrun("report", "--output", "r.html")
    assert "Skipped 2 damaged lines" in result.stderr
    assert "The config is left out" in result.stderr
    assert page_data("r.html")["runs"][0]["timeline"]["series"]["gpu_watts"] == [100] * 6


def test_totals_that_follow_lost_rows_are_drawn_as_a_gap(report):
    record = tell(Record().attempt(), 2, steady(gpu0=100, span="s"), status=None)
    last = totals(4, gpu0=1000, spans=[{"name": "s", "duration_seconds": 3}])
    with record.path.open("a") as journal:
        journal.write("[1,3,\n" + json.dumps({"type": "totals", "serial": 2, "columns": [], "totals": last}) + "\n")
    timeline = report()["timeline"]
    assert timeline["series"]["gpu_watts"] == [100, 100, 400, 400]
    assert timeline["series"]["gap_share"] == [None, None, 1, 1]
    assert timeline["spans"] == [{"name": "s", "share": [1, 1, 0.5, 0.5]}]


def test_a_run_with_no_rows_still_has_a_page(report):
    Record("bare").attempt().journal(totals(10, gpu0=500))
    Record("empty").attempt()
    bare = report("bare")
    assert bare["summary"]["energy_joules"] == joules_drawn(bare["timeline"], "gpu_watts") == 500
    assert bare["timeline"]["series"]["gap_share"] == [1] * 10
    assert report("empty")["timeline"]["edges_seconds"] == [0]


class Tags(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.names = []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.names.append(tag)


def test_users_text_adds_no_markup(wattrun):
    tell(Record("plain").attempt(), 2, steady(gpu0=1))
    record = Record("hostile").attempt(name=HOSTILE, command=[HOSTILE], overrides=[HOSTILE])
    configure(tell(record, 2, steady(gpu0=1, span=HOSTILE)), {HOSTILE: HOSTILE})
    plain, hostile, both = (
        wattrun("report", *runs, "--output", "-").stdout for runs in (["plain"], ["hostile"], ["plain", "hostile"])
    )
    assert Tags(hostile).names == Tags(both).names == Tags(plain).names
    Path("r.html").write_text(hostile)
    run = page_data("r.html")["runs"][0]
    assert (
        run["summary"]["name"]
        == run["config"][0][0]
        == run["config"][0][1]
        == run["timeline"]["spans"][0]["name"]
        == HOSTILE
    )


def test_the_config_keeps_its_order_types_and_digits(report):
    config = {"b": {"2": 1.0, "1": "1"}, "a.b": [1, "x"], "seed": 2**70 + 1, "none": {}, "long": "é" * 5000}
    configure(tell(Record().attempt(), 1, steady()), config)
    assert report()["config"] == [
        ["b.2", "1.0"],
        ["b.1", '"1"'],
        ['"a.b"', '[1,"x"]'],
        ["seed", str(2**70 + 1)],
        ["none", "{}"],
        ["long", "é" * 500 + "…"],
    ]


def test_many_hosts_make_a_small_page(wattrun):
    joules = generate(Path("wide"), hosts=40, gpus=8, seconds=2)
    wattrun("report", "wide", "--output", "r.html")
    run = page_data("r.html")["runs"][0]
    assert (len(run["summary"]["devices"]), run["counts"]["devices"]) == (256, 360)
    assert joules_drawn(run["timeline"], "gpu_watts", "cpu_watts") == pytest.approx(joules, rel=1e-5)


def test_several_runs_are_compared(wattrun, report):
    configure(tell(Record("a").attempt(), 4, steady(gpu0=100)), {"lr": 1, "same": 0})
    configure(tell(Record("b").attempt(), 2, steady(gpu0=100)), {"lr": 2, "same": 0})
    data = report("a", "b")
    assert [run["timeline"]["edges_seconds"][-1] for run in data["runs"]] == [4, 2]
    assert data["comparison"]["config"] == [["lr", "1", "2"]]
    assert data["comparison"]["figures"][1]["texts"] == ["400 J", "200 J"]
    assert json.loads(wattrun("report", "a", "b", "--format", "json").stdout)["path"] == os.path.abspath(
        "wattrun-report.html"
    )


def test_a_failure_leaves_the_old_report(wattrun):
    tell(Record().attempt(), 2, steady(gpu0=1))
    Path("r.html").write_text("old")
    assert "trail" in wattrun("report", "trial", "trail", "--output", "r.html", status=2).stderr
    assert "at most 24 runs" in wattrun("report", *["trial"] * 25, "--output", "r.html", status=2).stderr
    assert "cannot write" in wattrun("report", "--output", "absent/r.html", status=2).stderr
    assert "No space left" in wattrun("report", "--output", "/dev/full", status=1).stderr
    (Record().folder / "wattrun/report.html").mkdir()
    assert "--output" in wattrun("report", status=None).stderr
    assert sorted(os.listdir()) == ["checkpoints", "r.html"]
    assert Path("r.html").read_text() == "old"


@pytest.fixture
def findings(wattrun):
    def run():
        (answer,) = json.loads(wattrun("report", "--format", "json").stdout)["runs"]
        return {finding["code"]: finding["message"] for finding in answer["findings"]}

    return run


@pytest.mark.parametrize(
    ("first_half", "second_half", "expected"),
    [
        ({}, {}, {}),
        ({"use": 10, "cpus": 7.5}, {}, {"gpu_starved": "idle for 50% of the run"}),
        # The GPU is idle for half of the run and the CPU is saturated for half, but never together.
        ({"use": 10}, {"cpus": 8}, {}),
        (
            {"use": 0, "cpus": 8},
            {"use": 1, "cpus": 8},
            {"gpu_unused": "1 of 1 GPU never reached 5% utilisation, yet used 4.00 kJ"},
        ),
        ({"gpu0": 390}, {}, {"power_limit": "limit of 400 W for 50% of the run"}),
        ({"gpu0": 370, "spike": 100}, {}, {}),
        ({}, {"gpu_gb": 76}, {"gpu_memory_near_limit": "95% of its 80.0 GiB"}),
        ({"memory_gb": 60}, {}, {"memory_near_limit": "60.0 GiB on n1, where its limit is 64.0 GiB"}),
        ({"memory_gb": 56, "gpu_gb": 70}, {}, {}),
    ],
)
def test_findings(findings, first_half, second_half, expected):
    tell(Record().attempt(), 20, lambda second: {"gpu0": 200, "cpus": 1} | (first_half if second < 10 else second_half))
    found = findings()
    assert found.keys() == expected.keys()
    for code, words in expected.items():
        assert words in found[code]


@pytest.mark.parametrize(
    ("seconds", "in_span", "status", "expected"),
    [
        (
            [30, 30, 30],
            [10, 20, 11],
            "succeeded",
            "n1 was in the span 'load' for 20.0 s, and no other host more than 11.0 s",
        ),
        ([20, 21, 30], [5, 5, 5], "succeeded", "n2 ran for 30.0 s, and no other host more than 21.0 s"),
        ([20, 21, 30], [5, 5, 5], "failed", None),
        ([10, 10, 30], [10, 10, 30], "failed", None),
        ([30, 30, 30], [10, 20, 11], "failed", "n1 was in the span 'load'"),
        ([30, 30, 30], [10, 20, 20], "succeeded", None),
        ([30, 30, 30], [20, 0, 0], "succeeded", None),
    ],
)
def test_a_straggler_is_one_host_that_took_longer_over_the_same_work(findings, seconds, in_span, status, expected):
    record = Record().attempt()
    for host, (whole, part) in enumerate(zip(seconds, in_span, strict=True)):
        tell(
            record, whole, lambda second, part=part: {"span": second < part and "load"}, host=f"n{host}", status=status
        )
    found = findings().get("straggler")
    assert found.startswith(expected) if expected else found is None


def test_a_host_that_began_early_and_waited_is_no_straggler(findings):
    record = tell(Record().attempt(), 30, steady(span="train"), host="n0", start_unix_seconds=START)
    tell(record, 10, steady(span="train"), host="n1", start_unix_seconds=START + 20)
    assert findings() == {}
