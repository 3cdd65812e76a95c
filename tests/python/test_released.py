import pytest
from support import interface
from support.release import RELEASES, lines_of


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_names_and_parameters_are_still_here(release):
    assert set(lines_of(release / "python.txt")) - set(interface.python_names()) == set()
