"""Composition beside Hydra, in process and as a command; then its growth with size, and the cost of refusals."""

import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import hydra
from support import BUILD, SHARED, WATTRUN
from support.recipe_bombs import BOMBS, Cost, resolve_and_measure, write_tree

ROUNDS = 9
# An application that does nothing. Its --cfg job is Hydra's own way to print a config.
HYDRA_APP = "import hydra\nhydra.main(version_base='1.3')(lambda config: None)()\n"


def generated_tree(folder: Path) -> Path:
    section = "  size: 64  # a remark\n  rate: 1e-3\n  steps: [1, 2, 3]\n  name: ${name}\n"
    files = {f"group{n}/option": "".join(f"part{i}:\n{section}" for i in range(12)) for n in range(6)}
    entries = "".join(f"  - group{n}: option\n" for n in range(6))
    write_tree(folder, {**files, "main": f"defaults:\n{entries}  - _self_\nname: demo\n"})
    return folder


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def command_seconds(command: list[str], repeats: int) -> float:
    def run() -> None:
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    return statistics.median(seconds_of(run) for _ in range(repeats))


def compare(title: str, least: int, ours: Callable[[], float], theirs: Callable[[], float]) -> None:
    """In turns, so that a change of load falls on both."""
    theirs()
    pairs = [(ours(), theirs()) for _ in range(ROUNDS)]
    own, peer = (statistics.median(side) for side in zip(*pairs))
    verdict = f"{peer / own:4.0f} times faster (target {least}: {'met' if peer / own >= least else 'MISSED'})"
    print(f"  {title:<13} wattrun {own * 1e3:6.2f} ms   Hydra {peer * 1e3:6.0f} ms   {verdict}")


def beside_hydra(folder: str, name: str) -> None:
    print(f"{name} in {folder}")
    with hydra.initialize_config_dir(folder, version_base="1.3"):
        compare(
            "in process",
            100,
            lambda: float(subprocess.check_output([BUILD / "bench/compose", folder, name, "100"])),
            lambda: seconds_of(lambda: hydra.compose(name)),
        )
    recipe = ["--config-dir", folder, "--config-name", name]
    with tempfile.NamedTemporaryFile("w", suffix=".py") as app:
        Path(app.name).write_text(HYDRA_APP)
        compare(
            "as a command",
            200,
            lambda: command_seconds([WATTRUN, "compose", *recipe], 20),
            lambda: command_seconds([sys.executable, app.name, *recipe, "--cfg", "job"], 1),
        )
    print(f"  `true` alone takes {command_seconds(['true'], 100) * 1e3:.2f} ms")


def cost_of(files: dict[str, str], status: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        cost = resolve_and_measure(write_tree(Path(folder), files))
    assert cost.status == status, cost.message
    return cost


def growth() -> None:
    def sections(count: int) -> str:
        return "".join(f"s{n:06}:\n  rate: 0.25\n  steps: [1, 2]\n  name: run-${{.rate}}\n" for n in range(count))

    def keys(count: int) -> str:
        return "".join(f"k{n}: ${{k{n - 1}}}\n" if n else "k0: 1\n" for n in range(count))

    print("Composed over itself, resolved and printed")
    sizes = {
        "1 MB": sections(8_500),
        "10 MB": sections(85_000),
        "10,000 keys": keys(10**4),
        "100,000 keys": keys(10**5),
    }
    for title, text in sizes.items():
        cost = cost_of({"base": text, "main": "defaults: [base, _self_]\n" + text}, status=0)
        print(f"  {title:<13} {cost.cpu_seconds:5.2f} CPU s {cost.peak_mb:5.0f} MB")


def refusals() -> None:
    costs = {title: cost_of(make(), status=2) for title, (_, make) in BOMBS.items()}
    slowest = max(costs, key=lambda title: costs[title].cpu_seconds)
    largest = max(costs, key=lambda title: costs[title].peak_mb)
    print(f"Refusing {len(costs)} trees that are past a limit or hold a cycle")
    print(f"  slowest {costs[slowest].cpu_seconds:.2f} CPU s ({slowest})")
    print(f"  largest {costs[largest].peak_mb:.0f} MB ({largest})")


def main() -> None:
    warnings.simplefilter("ignore")
    real = SHARED / "recipes/trees/super-gradients/recipes"
    with tempfile.TemporaryDirectory() as folder:
        if real.is_dir():
            beside_hydra(str(real), "coco2017_yolo_nas_s")
        else:
            beside_hydra(str(generated_tree(Path(folder))), "main")
    growth()
    refusals()


if __name__ == "__main__":
    main()
