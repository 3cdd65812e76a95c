"""Energy, signals and requeueing under real launchers. The sensors are simulated."""

import shlex
from pathlib import Path

import pytest
from support import CONDA, WATTRUN, require
from support.jobs import SIGNAL_LOG, codes, finish, only_run, sh, show, text_of, wait_for, wait_for_text
from support.machine import Machine

SECONDS = 3
IDLE_WATTS = 2 * 60 + 40
BUSY_WATTS = 260
# The last rank alone works on, after the others have ended.
JOB = [*sh('[ $RANK != $((WORLD_SIZE - 1)) ] || exec "$@"'), "sh", *Machine.load("gpu1", BUSY_WATTS, SECONDS)]
TORCHRUN = [CONDA / "bin/torchrun", "--standalone", "--no-python", "--nproc-per-node", 4]


def busy_joules(summary):
    """Less what the machine would have used idle, which depends on how quickly a launcher starts its tasks."""
    assert not codes(summary) & {"counted_twice", "meter_left_early", "missing_task"}
    assert sum(device["counted"] for device in summary["devices"]) == 3
    return summary["energy_joules"] - IDLE_WATTS * summary["duration_seconds"]


@pytest.mark.parametrize("launcher", ["none", "nproc", "srun", "mpirun", "torchrun", "around torchrun"])
def test_four_tasks_report_the_energy_that_one_does(host, slurm, family, launcher):
    task = [WATTRUN, "--name", "a", "--", *JOB]
    command = {
        "none": [WATTRUN, "--name", "a", "--nproc", 1, "--", *JOB],
        "nproc": [WATTRUN, "--name", "a", "--nproc", 4, "--", *JOB],
        "srun": ["srun", "-N1", "-n4", *task],
        "mpirun": [require("mpirun"), "--allow-run-as-root", "--oversubscribe", "-n", 4, *task],
        "torchrun": [*TORCHRUN, *task],
        "around torchrun": [WATTRUN, "--name", "a", "--", *TORCHRUN, WATTRUN, "--", *JOB],
    }[launcher]
    with Machine(cards=2, sockets=1) as machine:
        finish((slurm.launch if launcher == "srun" else host.start)(family, *command, env=machine.env))
    summary = show(only_run("a"))
    assert busy_joules(summary) == pytest.approx((BUSY_WATTS - 60) * SECONDS, abs=summary["uncertainty_joules"] + 30)


def test_two_nodes_add_up_with_tasks_placed_unevenly_and_a_gpu_each(slurm, family):
    with Machine(cards=3, sockets=1) as first, Machine(cards=1, sockets=1) as second:
        for node, machine in enumerate([first, second]):
            Path(f"node-{node}").write_text("".join(f"export {name}={value}\n" for name, value in machine.env.items()))
        task = ". ./node-$SLURM_NODEID; CUDA_VISIBLE_DEVICES=$SLURM_LOCALID exec $W --name a -- sleep 1"
        finish(slurm.launch(family, "srun", "-N2", "-n4", *sh(task)))
    summary = show("a")
    watts = {host["name"]: host["energy_joules"] / host["duration_seconds"] for host in summary["hosts"]}
    assert watts == pytest.approx({"hosta": 3 * 60 + 40, "hostb": 60 + 40}, rel=0.1)
    assert summary["energy_joules"] == pytest.approx(sum(host["energy_joules"] for host in summary["hosts"]))


def test_a_node_whose_task_skips_wattrun_is_named(slurm, family):
    finish(slurm.launch(family, "srun", "-N2", "-n2", *sh("[ $SLURM_NODEID = 1 ] || exec $W --name a -- true")))
    assert show("a")["attempts"][0]["missing_hosts"] == ["n2"]


def test_without_a_record_tasks_still_find_their_master(slurm, family):
    job = slurm.launch(family, "srun", "-N2", "-n2", WATTRUN, "--", *sh("echo $MASTER_ADDR $MASTER_PORT"))
    finish(job)
    first, second = text_of(job.out).splitlines()
    assert first == second
    assert first.startswith("hosta ")


def submit(slurm, family, *command):
    """Gives the job's id. Its output goes to the file `out`."""
    options = ["--parsable", "-N2", "--output=out", "--open-mode=append"]
    return slurm.output("sbatch", *options, "--wrap", shlex.join(map(str, command)), env=family.env).strip()


def wait_until_gone(slurm, job):
    wait_for(lambda: job not in slurm.output("squeue", "-h", "-o", "%i").split(), "the job to leave the queue")


@pytest.mark.parametrize(("mode", "ranks"), [([], 2), (["--name", "a", "--nproc", 2], 4)], ids=["plain", "ranks"])
def test_slurms_warning_signal_arrives_exactly_once(slurm, family, mode, ranks):
    job = submit(slurm, family, "srun", WATTRUN, *mode, "--", SIGNAL_LOG, 12)
    wait_for_text("out", "ready", ranks)
    slurm.output("scancel", "--signal=USR1", job)
    wait_for_text("out", "got 10", ranks)
    # Long after a second copy would have been passed on.
    slurm.output("sleep", 0.5)
    slurm.output("scancel", "--signal=USR2", job)
    wait_until_gone(slurm, job)
    assert (text_of("out").count("got 10"), text_of("out").count("got 12")) == (ranks, ranks)


def test_a_requeued_job_continues_its_run(slurm, family):
    Path("job.yaml").write_text("resume: false\n")
    script = "echo attempt $WATTRUN_ATTEMPT resume $0; $0 || exec sleep 1000"
    job = submit(slurm, family, "srun", WATTRUN, "--config-name", "job", "--", *sh(script), "{wattrun.cfg.resume}")
    wait_for_text("out", "attempt 0 resume false", 2)
    slurm.output("scontrol", "requeue", job)
    wait_for_text("out", "attempt 1 resume true", 2)
    wait_until_gone(slurm, job)
    summary = show(only_run("job"))
    assert [attempt["status"] for attempt in summary["attempts"]] == ["interrupted", "succeeded"]
    assert len(summary["hosts"]) == 2
    family.assert_gone()


def test_tasks_started_from_an_interactive_shell_are_tasks_though_the_shell_is_not(slurm, family):
    task = "$W --name a -- sh -c 'echo $RANK/$WORLD_SIZE >>ranks'"
    shell = f"[ $SLURM_PROCID = 0 ] || exit 0; $W --name lone -- true; srun --overlap -n2 {task}"
    command = shlex.join(["srun", "-N1", "-n2", "--pty", *sh(shell)])
    finish(slurm.launch(family, require("script"), "-qec", command, "/dev/null", env={"SHELL": "/bin/sh"}))
    assert show(only_run("lone"))["status"] == "succeeded"
    assert sorted(text_of("ranks").split()) == ["0/2", "1/2"]
    assert show(only_run("a"))["status"] == "succeeded"
