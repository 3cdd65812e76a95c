"""Real PyTorch jobs, under wattrun's own ranks and under each launcher."""

import re
from pathlib import Path

import pytest
from support import CONDA, ROOT, WATTRUN, require
from support.jobs import Family, codes, finish, only_run, show, text_of, wait_for_text

PYTHON = CONDA / "bin/python"
RECIPE = ["--config-dir", ROOT / "examples/ddp", "--config-name", "digits"]
TRAIN = [PYTHON, ROOT / "examples/ddp/train.py"]
# The count of threads changes a model's last digits.
ENV = {"OMP_NUM_THREADS": "1"}
TASK = [WATTRUN, *RECIPE, "epochs=4", "--", *TRAIN]
TORCHRUN = [CONDA / "bin/torchrun", "--standalone", "--nproc-per-node", 2]


@pytest.fixture(autouse=True, scope="module")
def _torch():
    require(CONDA / "bin/torchrun")


def weights_of(process):
    finish(process)
    (digest,) = re.findall(r"weights (\w+)", text_of(process.out))
    return digest


@pytest.fixture(scope="module")
def reference(host, tmp_path_factory):
    """The weights that torchrun reaches with no wattrun at all."""
    folder = tmp_path_factory.mktemp("reference")
    (folder / "config.yaml").write_text(text_of(ROOT / "examples/ddp/digits.yaml").replace("epochs: 30", "epochs: 4"))
    env = ENV | {"WATTRUN_CONFIG": folder / "config.yaml", "WATTRUN_RUN_DIR": folder}
    family = Family(folder)
    try:
        return weights_of(host.start(family, *TORCHRUN, TRAIN[1], env=env))
    finally:
        family.end()


def assert_whole(hosts):
    summary = show(only_run("digits"))
    assert (summary["status"], [host["name"] for host in summary["hosts"]]) == ("succeeded", hosts)
    assert not codes(summary) & {"missing_host", "missing_task"}


def test_killed_midway_and_resumed_it_ends_with_the_same_weights(host, family):
    killed = host.start(family, WATTRUN, *RECIPE, "--nproc", 2, "epochs=100000", "--", *TRAIN)
    wait_for_text(killed.out, "epoch 3:")
    killed.kill()
    family.assert_gone()
    assert show("digits")["status"] == "interrupted"
    reached = text_of(killed.out).count("epoch")
    epochs = f"epochs={reached + 6}"

    resumed = host.start(family, WATTRUN, "resume", "digits", epochs)
    weights = weights_of(resumed)
    assert int(re.match(r"epoch (\d+)", text_of(resumed.out))[1]) > reached
    assert weights == weights_of(
        host.start(family, WATTRUN, *RECIPE, "--name", "unbroken", "--nproc", 2, epochs, "--", *TRAIN)
    )


def test_under_slurm_on_two_nodes(slurm, family, reference):
    assert weights_of(slurm.launch(family, "srun", "-N2", "-n2", *TASK, env=ENV)) == reference
    assert_whole(["hosta", "hostb"])


def test_under_open_mpi(host, family, reference):
    mpirun = [require("mpirun"), "--allow-run-as-root", "--oversubscribe", "-n", 2]
    assert weights_of(host.start(family, *mpirun, *TASK, env=ENV)) == reference
    assert_whole(["alone"])


def test_under_torchrun(host, family, reference):
    assert weights_of(host.start(family, *TORCHRUN, "--no-python", *TASK, env=ENV)) == reference
    assert_whole(["alone"])


@pytest.mark.parametrize("framework", ["lightning", "accelerate"])
def test_a_frameworks_script_runs_unmodified(host, family, framework):
    # Inside a batch job, Lightning would take every rank for Slurm's rank 0 unless it is told otherwise.
    batch = {"SLURM_JOB_ID": 1, "SLURM_NTASKS": 1, "SLURM_PROCID": 0, "SLURM_JOB_NAME": "train"}
    job = host.start(
        family, WATTRUN, "--nproc", 2, "--", PYTHON, Path(__file__).parent / f"jobs/{framework}_job.py", env=batch
    )
    finish(job)
    first, second = sorted(line.split()[1:] for line in text_of(job.out).splitlines() if line.startswith("result"))
    # Each took half of the batches, and they ended with one model.
    assert (first[:3], second[:3]) == (["0", "2", "8"], ["1", "2", "8"])
    assert first[3] == second[3]
