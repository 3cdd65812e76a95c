"""Seeded config trees and overrides. Names come from small sets, so that keys and groups collide."""

import json
import random
from dataclasses import dataclass, field

ENVIRONMENT = {
    "RC_TEXT": "two words",
    "RC_NUMBER": "12",
    "RC_LIST": "[1, {a: b}, null]",
    "RC_LINK": "${a}",
    "RC_NONE": "",
}
KEYS = ["a", "b", "c", "d"]
GROUPS = ["g", "h", "g/s"]
OPTIONS = ["x", "y", "z"]
PACKAGES = ["_global_", "_here_", "_group_", "a", "a.b", "p", "_global_.p", "_group_.q", "g", "h", ""]
SCALARS = [0, 1, 2, -3, 0.5, 1e-05, 2.0, True, False, None, "x", "y", "two words", "a.b", "é", "", "???", 2**70]
WORDS = [
    "1",
    "0",
    "-2",
    "1.5",
    "1e3",
    "1_0",
    "007",
    "true",
    "null",
    "inf",
    "x",
    "a b",
    "'q'",
    '"1"',
    "a/b",
    "a:b",
    "''",
]
SCALAR_PIECES = [
    *"0011789__..::eE+-",
    "0x",
    "0b",
    "0o",
    "f",
    "59",
    ".inf",
    ".NaN",
    "yes",
    "No",
    "~",
    "null",
    "2001-01-02",
]
VALUE_PIECES = [
    *"aab10._-  ,,::[]{}()'\"\\\\$=/@*?|+\té#",
    "${a}",
    "${",
    "true",
    "null",
    "e3",
    "nan",
    "int(",
    "str(",
    "\\,",
]
TEXT_PIECES = [
    *"ab0.. ,:[]{}}}'\"\\\\$(é",
    "${",
    "${",
    "${a}",
    "${b.c}",
    "${oc.select:",
    "${oc.decode:",
    "${len:",
    "1.0",
]


@dataclass
class Case:
    files: dict
    overrides: list = field(default_factory=list)
    name: str = "main"


class Generator(random.Random):
    def chance(self, probability):
        return self.random() < probability

    def several(self, make, least, most):
        return [make() for _ in range(self.randint(least, most))]

    def soup(self, pieces, most):
        return "".join(self.choices(pieces, k=self.randint(1, most)))

    def path(self, known=()):
        if known and self.chance(0.85):
            return self.choice(known)
        return ".".join(self.several(lambda: self.choice([*KEYS, *KEYS, "0", "g", "p"]), 1, 2))

    def argument(self, known, depth):
        kind = self.randrange(8) if depth < 2 else 0
        if kind < 3:
            return self.choice(WORDS)
        if kind < 6:
            return self.interpolation(known, depth + 1)
        if kind == 6:
            return self.choice(["[%s, 2]", "{a: %s, 1: b}", "[[%s]]"]) % self.argument(known, depth + 1)
        return self.choice(["'<%s>'", "x%s", '"%s"']) % self.interpolation(known, depth + 1)

    def interpolation(self, known, depth=0):
        def argument():
            return self.argument(known, depth)

        def number():
            return self.choice(["2", "-3", "0.5", "true", "10000000000000000000", argument()])

        def link():
            return "${" + self.path(known) + "}"

        forms = [
            *[lambda: self.path(known)] * 8,
            lambda: self.choice([".", ".."]) + self.choice(KEYS),
            lambda: f"{self.path(known)}[{self.choice(['0', 'a', link()])}]",
            lambda: f"oc.select:{self.path(known)}",
            lambda: f"oc.select:{self.choice(['', '.'])}{self.path()},{argument()}",
            lambda: f"oc.env:{self.choice([*ENVIRONMENT, 'RC_UNSET'])}, {argument()}",
            lambda: f"oc.decode:${{oc.env:{self.choice([*ENVIRONMENT])}}}",
            lambda: f"oc.{self.choice(['decode', 'create'])}:{argument()}",
            lambda: f"oc.{self.choice(['dict.keys', 'dict.values', 'deprecated'])}:{self.path(known)}",
            lambda: f"{self.choice(['add', 'mul', 'div'])}:{number()},{number()}",
            lambda: f"cond:{argument()},{argument()},{argument()}",
            lambda: f"{self.choice(['first', 'last', 'len'])}:{self.choice([link(), argument()])}",
            lambda: f"getitem:{self.choice([link(), argument()])},{self.choice(['0', '-1', 'a', '1'])}",
        ]
        return "${" + self.choice(forms)() + "}"

    def value(self, depth, links):
        kind = self.random()
        if kind < 0.3 and depth < 3:
            return self.mapping(depth + 1, links)
        if kind < 0.37 and depth < 3:
            return self.several(lambda: self.value(depth + 1, links), 0, 3)
        return "${" + self.path() + "}" if self.chance(links) else self.choice(SCALARS)

    def mapping(self, depth=0, links=0.0):
        return {key: self.value(depth, links) for key in self.sample(KEYS, self.randint(depth == 0, 3))}

    def override_value(self, depth=0):
        kind = self.randrange(10) if depth < 2 else 0
        if kind < 6:
            return self.choice([*WORDS, "???", "${a}", ""][: None if depth == 0 else -1])
        if kind == 6:
            return "[" + ",".join(self.several(lambda: self.override_value(depth + 1), 0, 3)) + "]"
        if kind == 7:
            function = self.choice(["int", "float", "str", "bool", "sort"])
            return f"{function}({self.override_value(depth + 1)}{self.choice(['', '', '', ', reverse=true'])})"
        pairs = self.several(lambda: f"{self.choice([*KEYS, '1'])}:{self.override_value(depth + 1)}", 0, 2)
        return "{" + ", ".join(pairs) + "}"

    def value_override(self, known=()):
        prefix = self.choice(["", "", "+", "++", "++", "~"])
        path = self.path(known) + ("." + self.choice(KEYS) if "+" in prefix and self.chance(0.5) else "")
        return prefix + path + ("" if prefix == "~" and self.chance(0.7) else "=" + self.override_value())

    def package(self, probability):
        return "@" + self.choice(PACKAGES) if self.chance(probability) else ""

    def option(self):
        return self.choice([*OPTIONS * 8, None, ["x", "y"], ["z"], "${h}", "${g}", self.choice(["???", "absent", []])])

    def defaults(self, groups, configs):
        entries = [
            {("optional " if self.chance(0.15) else "") + group + self.package(0.25): self.option()}
            for group in groups
            if self.chance(0.6)
        ]
        entries += [config + self.package(0.3) for config in configs if self.chance(0.3)]
        entries += ["_self_"] * self.chance(0.6)
        self.shuffle(entries)
        if self.chance(0.12):
            group = self.choice(["/g", "/g", "/h", "/g/s", "/hydra/job_logging"])
            entries.append({f"override {group}{self.package(0.1)}": "none" if "hydra" in group else self.option()})
        return entries

    def config(self, name, groups=(), configs=(), header=0.3):
        content = self.mapping(links=0.12) if self.chance(0.5) else {"m": {self.choice(KEYS): name}}
        content["last"] = name
        if name == "main" or self.chance(0.5):
            content["defaults"] = self.defaults(groups, configs)
        package = self.choice(["_global_"] * 6 + PACKAGES[:-1])
        return (f"# @package {package}\n" if self.chance(header) else "") + as_yaml(content)

    def group_override(self):
        prefix = self.choice(["", "", "", "+", "~"])
        option = self.choice([*OPTIONS * 4, "[x,z]", "null", "[]", "${h}"])
        bare = prefix == "~" and self.chance(0.7)
        return prefix + self.choice(["g", "g", "h", "h", "g/s"]) + self.package(0.15) + ("" if bare else "=" + option)

    def tree_case(self):
        files = {"main": self.config("main", ["g", "h"], ["base", "mixin", "g/z"], 0.05)}
        files["base"] = self.config("base", header=0.1)
        files["mixin"] = self.config("mixin", ["h"], ["base"], 0.1)
        for option in OPTIONS:
            files[f"g/{option}"] = self.config(f"g/{option}", ["s"], ["/base", "/base@_global_"])
            files[f"h/{option}"] = self.config(f"h/{option}", ["/g/s"], ["/base"])
            files[f"g/s/{option}"] = self.config(f"g/s/{option}")
        overrides = self.several(lambda: self.group_override() if self.chance(0.7) else self.value_override(), 0, 1)
        return Case(
            files, overrides + [self.group_override()] * self.chance(0.15), self.choice(["main"] * 15 + ["g/x"])
        )

    def merge_case(self):
        files = {name: as_yaml(self.mapping(links=0.25)) for name in ("one", "two", "three")}
        entries = self.several(lambda: self.choice([*files]) + self.package(0.15), 2, 5)
        return Case({**files, "main": as_yaml({"defaults": entries})})

    def override_case(self):
        content = self.mapping(links=0.15)
        return Case({"main": as_yaml(content)}, self.several(lambda: self.value_override(paths_in(content)), 1, 2))

    def interpolation_case(self):
        content = self.mapping()
        for key in self.sample(["u", "v", "w"], self.randint(1, 2)):
            text = self.choice(["%s"] * 4 + ["<%s>", "\\\\%s", "\\%s"]) % self.interpolation(paths_in(content))
            content[key] = {"a": 5, "k": text} if self.chance(0.3) else text
        return Case({"main": as_yaml(content)})

    def scalar_case(self):
        lines = [f"k{i}: {self.soup(SCALAR_PIECES, 5).strip(':-')}\n" for i in range(12)]
        anchors = [
            "p: &p {a: 1, b: [2]}\nq: &q {b: 3, 4: c}\n",
            self.choice(["r: *p", "r: {<<: [*p, *q], a: 0}", "<<: *q"]),
        ]
        return Case({"main": "".join(lines + anchors)})

    def override_text_case(self):
        key = self.soup([*"ab0.-$/@_+~"], 4) if self.chance(0.15) else "+v"
        text = self.choice(["%s", "%s", "[%s]", "{k:%s}", "'%s'", "{%s:1}"]) % self.soup(VALUE_PIECES, 5)
        return Case({"main": "a: 1\n"}, [f"{key}={text}"])

    def interpolation_text_case(self):
        frame = self.choice(["%s", "${%s}", "${oc.select:n,%s}", "${oc.select:n,'%s'}", "${oc.decode:'%s'}"])
        return Case({"main": as_yaml({"a": "b", "b": {"c": [1]}, "v": frame % self.soup(TEXT_PIECES, 5)})})

    def hydra_case(self):
        key = self.choice(
            ["run.dir", "job.chdir", "job.name", "job.num", "job.env_set.A", "verbose", "job.typo", "typo"]
        )
        if self.chance(0.5):
            return Case({"main": "a: 1\n"}, [f"{self.choice(['', '+', '++'])}hydra.{key}={self.choice(WORDS)}"])
        node = self.choice(SCALARS)
        for part in reversed(key.split(".")):
            node = {part: node}
        return Case({"main": as_yaml({"a": 1, "hydra": node})})


def as_yaml(content):
    return json.dumps(content, ensure_ascii=False) + "\n"


def paths_in(node, prefix=""):
    items = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    return [path for key, item in items for path in (f"{prefix}{key}", *paths_in(item, f"{prefix}{key}."))]


KINDS = [
    *[Generator.tree_case] * 6,
    *[Generator.interpolation_case] * 4,
    *[Generator.merge_case, Generator.override_case, Generator.override_text_case] * 2,
    *[Generator.interpolation_text_case] * 2,
    Generator.scalar_case,
    Generator.hydra_case,
]


def generate(seed):
    return KINDS[seed % len(KINDS)](Generator(seed))
