"""Programs built against a release run with this library."""

import copy
from xml.etree import ElementTree

import pytest
from support import abi
from support.release import RELEASES


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_nothing_is_broken(release, tmp_path):
    assert abi.breaks(ElementTree.parse(release / "libwattrun.abi"), abi.describe(), tmp_path) == ""


def add_member(description, name, at_end):
    for struct in abi.structs(description, name):
        size, member = struct.get("size-in-bits"), copy.deepcopy(struct[0])
        member[0].set("name", "added")
        struct.set("size-in-bits", str(int(size) + 64))
        member.set("layout-offset-in-bits", size if at_end else struct[-1].get("layout-offset-in-bits"))
        if not at_end:
            struct[-1].set("layout-offset-in-bits", size)
        struct.insert(len(struct) - (not at_end), member)


@pytest.mark.parametrize(
    ("name", "at_end", "is_break"),
    [
        ("wattrun_run_options", True, False),
        ("wattrun_sample", True, False),
        ("wattrun_run_options", False, True),
        ("wattrun_device", False, True),
        ("wattrun_error", True, True),
    ],
)
def test_only_a_struct_that_can_grow_may_and_only_at_its_end(name, at_end, is_break, tmp_path):
    changed = abi.describe()
    add_member(changed, name, at_end)
    account = abi.breaks(abi.describe(), changed, tmp_path)
    assert name in account if is_break else account == ""


def test_a_changed_parameter_or_status_is_a_break(tmp_path):
    changed = abi.describe()
    function = changed.find(".//function-decl[@name='wattrun_window_end']")
    function.remove(function.find("parameter[@name='flags']"))
    for status in changed.findall(".//enumerator[@name='WATTRUN_ERROR_BUSY']"):
        status.set("value", "99")
    account = abi.breaks(abi.describe(), changed, tmp_path)
    assert "wattrun_window_end" in account
    assert "WATTRUN_ERROR_BUSY" in account
