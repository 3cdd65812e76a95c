"""The shared library's binary interface, as libabigail's XML."""

import re
import subprocess
from xml.etree import ElementTree

from support import BUILD, ROOT, require

HEADERS = ROOT / "include/wattrun"
# The library allocates these, so they can grow without a size.
ALLOCATED = {"wattrun_sample", "wattrun_device"}


def header_text():
    return "".join(header.read_text() for header in sorted(HEADERS.iterdir()))


def describe():
    options = ["--no-corpus-path", "--no-comp-dir-path", "--no-show-locs", "--short-locs", "--no-architecture"]
    options += ["--no-elf-needed", "--drop-private-types", "--drop-undefined-syms", "--exported-interfaces-only"]
    text = subprocess.check_output([require("abidw"), *options, "--headers-dir", HEADERS, BUILD / "libwattrun.so"])
    corpus = ElementTree.fromstring(text)
    # abidw 2.2 gives away the members of a handle that is defined in an internal header.
    public = re.findall(r"struct (\w+) {", header_text())
    for struct in corpus.iter("class-decl"):
        if struct.get("name") not in public:
            del struct[:]
            struct.attrib.pop("size-in-bits", None)
            struct.set("is-declaration-only", "yes")
    return ElementTree.ElementTree(corpus)


def structs(description, name=None):
    return [struct for struct in description.iter("class-decl") if len(struct) and name in (None, struct.get("name"))]


def breaks(released, present, folder):
    """abidiff's account of what would break a program built against `released`, or nothing."""
    for old in structs(released):
        can_grow = old.get("name") in ALLOCATED or old[0][0].get("name") == "size"
        for new in structs(present, old.get("name")) if can_grow else []:
            # One that was put in the old struct's padding would read whatever an old program left there.
            if len(new) > len(old) and int(new[len(old)].get("layout-offset-in-bits")) >= int(old.get("size-in-bits")):
                del new[len(old) :]
                new.set("size-in-bits", old.get("size-in-bits"))
    released.write(folder / "released.abi")
    present.write(folder / "present.abi")
    command = [require("abidiff"), "--no-added-syms", folder / "released.abi", folder / "present.abi"]
    result = subprocess.run(command, capture_output=True, text=True)
    return result.stdout + result.stderr if result.returncode else ""
