"""Generated config trees, against Hydra itself."""

import pytest
from support.recipe_cases import ENVIRONMENT
from support.recipe_oracle import compare

BATCH = 40


@pytest.mark.parametrize("first", range(0, 4 * BATCH, BATCH))
def test_generated_cases_match_hydra(first, monkeypatch):
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    outcomes, differences = zip(*map(compare, range(first, first + BATCH)))
    assert not any(differences), "\n".join(filter(None, differences))
    assert outcomes.count("resolved") >= BATCH // 4, "too few cases are valid to show anything"
