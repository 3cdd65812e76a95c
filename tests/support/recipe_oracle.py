"""Compares `wattrun compose` with Hydra itself.

For a long run: PYTHONPATH=tests python -m support.recipe_oracle FIRST_SEED COUNT
"""

import collections
import functools
import json
import operator
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import hydra
from omegaconf import OmegaConf

from support import WATTRUN
from support.recipe_cases import ENVIRONMENT, generate

REFUSED = "refused"
RESOLVERS = {
    "add": lambda *terms: sum(terms),
    "mul": lambda *factors: functools.reduce(operator.mul, factors),
    "div": lambda a, b: a / b,
    "cond": lambda flag, then, otherwise: then if flag else otherwise,
    "getitem": lambda container, key: container[key],
    "first": lambda items: items[0],
    "last": lambda items: items[-1],
    "len": lambda items: len(items),
}


def canonical(text):
    """Tells 1 from 1.0 and true, and keeps the order of keys."""
    return repr(json.loads(text, object_pairs_hook=tuple))


def as_json(config, resolve):
    # A resolver's plain list may still hold a config.
    def convert(node):
        return OmegaConf.to_container(node, resolve=resolve)

    return canonical(json.dumps(convert(config), default=convert))


def ask_hydra(folder, case):
    """The config as composed, and resolved."""
    answers = [REFUSED, REFUSED]
    for name, function in RESOLVERS.items():
        OmegaConf.register_new_resolver(name, function, replace=True)
    with warnings.catch_warnings(), hydra.initialize_config_dir(str(folder), version_base="1.3"):
        warnings.simplefilter("ignore")
        try:
            config = hydra.compose(case.name, case.overrides)
            for resolve in (False, True):
                answers[resolve] = as_json(config, resolve)
        except Exception as error:
            return answers, f"{type(error).__name__}: {str(error)[:300]}"
    return answers, ""


def ask_wattrun(folder, case, *options):
    command = [WATTRUN, "compose", "--config-dir", folder, "--config-name", case.name, *options, "--", *case.overrides]
    result = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert result.returncode == 0 or (result.returncode == 2 and result.stderr and not result.stdout), result
    return (result.stdout if result.returncode == 0 else None), result.stderr


def compare(seed):
    """Gives how far Hydra got, and a description of any difference. ENVIRONMENT must be set."""
    case = generate(seed)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for path, text in case.files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / f"{path}.yaml").write_text(text, encoding="utf-8")
        expected, reason = ask_hydra(folder, case)
        outcome = ["resolved", "composed", REFUSED][expected.count(REFUSED)]
        for want, options in zip(expected, ([], ["--resolve"])):
            text, message = ask_wattrun(folder, case, "--format", "json", *options)
            got = REFUSED if text is None else canonical(text)
            if got != want:
                return outcome, f"seed {seed} {options}: {case}\n  Hydra:   {want} {reason}\n  wattrun: {got} {message}"
            if text is None:
                return outcome, None
        written, _ = ask_wattrun(folder, case)
        if as_json(OmegaConf.create(written), resolve=False) != expected[0]:
            return outcome, f"seed {seed}: OmegaConf reads this back as something else:\n{written}"
    return outcome, None


def main(first, count):
    os.environ.update(ENVIRONMENT)
    tally = collections.Counter(different=0)
    for seed in range(first, first + count):
        outcome, difference = compare(seed)
        tally[outcome] += 1
        if difference:
            tally["different"] += 1
            print(difference, flush=True)
        if (seed + 1 - first) % 1000 == 0 or seed + 1 == first + count:
            print(f"{seed + 1 - first} cases: {dict(tally)}", flush=True)
    return tally["different"] > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
