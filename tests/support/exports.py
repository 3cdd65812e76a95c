"""Small readers of the exported formats, for the quick tests. tests/integration has the real ones."""

import csv
import io
import re
import struct
from collections import defaultdict
from pathlib import Path

from support.records import Record
from support.stories import tell

LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def mixed_run():
    """Two attempts. On n1 two tasks share the sensors, n2 has no CPU sensor, and then a lone task is killed."""
    record = Record().attempt(task_count=3, watts_per_cpu=2)
    tell(record, 10, lambda second: {"gpu0": 100 + second, "cpu0": 50, "cpus": 1, "disk_read_bytes": 2**20})
    tell(record, 10, lambda _: {"gpu1": 200, "cpus": 1, "disk_read_bytes": 2**20, "span": "train", "tokens": 5})
    tell(record, 10, lambda _: {"gpu0": 300, "cpus": 4, "use": 40}, host="n2", status="failed", exit_code=1)
    tell(record.attempt(watts_per_cpu=3), 20, lambda _: {"gpu0": 150, "cpus": 2}, skipped=range(5, 15), status=None)
    return record


MIXED_JOULES = 1045 + 500 + 2000 + 3000 + 3000
MIXED_ESTIMATED_JOULES = 40 * 2 + 40 * 3


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text), strict=True))


def sum_of(rows, column):
    return sum(float(row[column]) for row in rows if row[column])


def _fields(message):
    """Those of a Protocol Buffers message, as pairs of a number and a value."""
    stream = io.BytesIO(message)

    def varint():
        byte = stream.read(1)[0]
        return byte if byte < 128 else byte - 128 + 128 * varint()

    while stream.tell() < len(message):
        number, kind = divmod(varint(), 8)
        yield number, varint() if kind == 0 else stream.read(varint() if kind == 2 else {1: 8, 5: 4}[kind])


def scalars_in(folder):
    """The steps and values of each tag, less its System/, from the whole events in a folder."""
    found = defaultdict(list)
    for path in sorted(Path(folder).glob("*tfevents*")):
        data, at = path.read_bytes(), 0
        while at + 16 + (length := int.from_bytes(data[at : at + 8], "little")) <= len(data):
            event = dict(_fields(data[at + 12 : at + 12 + length]))
            for _, value in _fields(event.get(5, b"")):
                tag, number = dict(_fields(value)).values()
                found[tag.decode().removeprefix("System/")].append((event[2], *struct.unpack("<f", number)))
            at += 16 + length
    return dict(found)


def last_values(top, tag):
    """Summed over a lone task's folder and those of many."""
    return sum(scalars_in(folder).get(tag, [(0, 0)])[-1][1] for folder in [Path(top), *Path(top).glob("task-*")])


def samples_in(*paths):
    """The labels and values of each metric, less its wattrun_."""
    found = defaultdict(list)
    for path in paths:
        for line in Path(path).read_bytes().decode().split("\n")[:-1]:
            if not line.startswith("#"):
                name, labels, value = re.fullmatch(r"wattrun_(\w+)\{(.*)\} (\S+)", line).groups()
                texts = {
                    key: re.sub(r"\\(.)", lambda match: match[1].replace("n", "\n"), text)
                    for key, text in LABEL.findall(labels)
                }
                found[name].append((texts, float(value)))
    return dict(found)


def total_of(samples, name):
    return sum(value for _, value in samples[name])
