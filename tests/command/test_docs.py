"""The manual's commands run, and its links lead somewhere. tests/integration has the README's and the launchers'."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from support import BUILD, ROOT
from support.machine import Machine
from support.recipe_bombs import write_tree

PAGES = sorted((ROOT / "docs").glob("*.md"))
RECIPE = "defaults: [_self_, model: small]\nepochs: 9\nlr: 0.1\nbase_lr: 0.05\noptimizer: {lr: 0.1}"


def commands_in(page):
    blocks = re.findall(r"^```\w*\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    lines = re.findall(r"^(?:\$ )?(wattrun .*)", "".join(blocks).replace("\\\n", " "), re.MULTILINE)
    return [line for line in lines if "--nnodes" not in line]


@pytest.mark.parametrize("page", [page for page in PAGES if commands_in(page)], ids=lambda page: page.stem)
def test_commands_run(wattrun, page):
    write_tree(Path("conf"), {"train": RECIPE, "digits": RECIPE, "model/small": "", "model/large": ""})
    write_tree(Path(), {"digits": "epochs: 9"})
    Path("textfiles").mkdir()
    Path("python").write_text("""#!/bin/sh\necho '{"times": [1]}'""")
    Path("python").chmod(0o755)
    for name in ("baseline", "bf16"):
        wattrun("--name", name, "--", "true")
    # No GPU, so that trials need not wait for a counter to settle.
    with Machine(sockets=1) as machine:
        env = os.environ | machine.env | {"PATH": f"{Path.cwd()}:{BUILD}:{os.environ['PATH']}"}
        for command in commands_in(page):
            result = subprocess.run(command, shell=True, env=env, stdin=subprocess.DEVNULL, capture_output=True)
            assert result.returncode == 0, (command, result.stderr)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, *sorted(ROOT.glob("*.md"))], ids=lambda page: page.stem)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)
