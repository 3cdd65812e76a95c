"""Real projects' config trees, against the results that Hydra gave for them."""

import subprocess
import sys

import pytest
from support import SHARED, WATTRUN, needs_shared


@needs_shared
@pytest.mark.timeout(900)  # thousands of sanitized processes
def test_every_case_matches_hydra():
    check = subprocess.run([sys.executable, SHARED / "recipes/check", WATTRUN], capture_output=True, text=True)
    assert check.returncode == 0, check.stdout + check.stderr
    assert check.stdout.splitlines()[-1] == "2243 passed, 0 failed"
