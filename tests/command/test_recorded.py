"""Runs with a name: their folders, and resuming them."""

import re
import resource
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
from support.jobs import finish, only_run, read_json, runs_of, sh, show, text_of, until_file, wait_for, wait_for_text
from support.machine import Machine


def commit(message):
    Path("code.py").write_text(message)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init", "-q"], ["add", "code.py"], ["commit", "-qm", message]):
        subprocess.run(git + words, check=True)
    return subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()


def stored_text(root="checkpoints"):
    return "".join(path.read_text() for path in Path(root).rglob("*") if path.is_file())


def test_the_folder_holds_the_circumstances_and_each_ranks_output(wattrun):
    head = commit("first")
    job = [
        *sh('echo out $RANK $WATTRUN_ATTEMPT; echo err $RANK >&2; [ "$0" = "$WATTRUN_RUN_DIR/{x}" ]'),
        "{wattrun.run_dir}/{x}",
    ]
    result = wattrun("--name", "a", "--nproc", 2, "--", *job)
    run = only_run("a")
    assert sorted(result.stdout.splitlines()) == ["out 0 0", "out 1 0"]
    assert result.stderr.endswith(f"recorded in {run}\n")
    assert sorted(text_of(run / "wattrun/attempt-0/rank-1.log").splitlines()) == ["err 1", "out 1 0"]
    facts = read_json(run / "wattrun/attempt-0/attempt.json")
    assert facts["git"] == {"commit": head, "dirty": False}
    assert (facts["command"], facts["threads"]["OMP_NUM_THREADS"]) == (job, "1")
    assert facts["hardware"]["cpu_count"] >= 1


def log_of(attempt=0):
    return text_of(runs_of("a")[-1] / f"wattrun/attempt-{attempt}/wattrun.log")


def test_our_own_messages_are_logged_for_each_attempt_with_secrets_masked(wattrun):
    job = sh("echo failing with $MY_TOKEN; exit 3")
    env = {"MY_TOKEN": "hunter2-variable", "CONSOLE_LOG_LEVEL": "critical"}
    assert not wattrun(
        "--name", "a", "--quiet", "--nproc", 1, "--max-restarts", 1, "--", *job, env=env, status=3
    ).stderr
    assert re.match(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ DEBUG attempt 0 begins", log_of())
    assert "Z ERROR rank 0 exited with status 3. Its last lines:\n    failing with <masked>\n" in log_of()
    assert "Z INFO rank 0 exited with status 3, so the job starts again" in log_of(1)
    assert "hunter2" not in log_of() + log_of(1)


def test_the_log_obeys_its_level(wattrun):
    wattrun("--name", "a", "--", "true", env={"OMP_NUM_THREADS": "2"})
    wattrun("resume", "a", "--", "./absent", env={"FILE_LOG_LEVEL": "warning"}, status=127)
    drift, *_, failure = (line.split(" ", 1)[1] for line in log_of(1).splitlines())
    assert "DEBUG" not in log_of(1)
    assert re.match("WARNING .*OMP_NUM_THREADS changed", drift)
    assert failure == "ERROR cannot run './absent': command not found"


def test_the_printed_command_resumes_in_the_same_working_folder(wattrun, tmp_path):
    script = "echo $PWD $WATTRUN_RUN_DIR $WATTRUN_ATTEMPT $RANK; [ $WATTRUN_ATTEMPT = 1 ]"
    first = wattrun("--name", "it's", "--root", "my runs", "--nproc", 1, "--price", 2, "--", *sh(script), status=1)
    words = shlex.split(first.stderr.rpartition("to resume: ")[2])
    assert words[:2] == ["wattrun", "resume"]
    second = wattrun(*words[1:], cwd=tmp_path)
    run = only_run("it's", "my runs")
    assert second.stdout == f"{Path.cwd()} {run} 1 0\n"
    assert "changed" not in second.stderr
    assert (show(run)["status"], show(run)["footprint"]["price"]) == ("succeeded", 2)


def test_a_killed_run_reads_as_interrupted_and_attempts_add_up(wattrun, family):
    with Machine(cards=1) as machine:
        job = sh("[ $WATTRUN_ATTEMPT = 1 ] && exec sleep 0.3; exec sleep 100")
        process = family.start("--name", "a", "--record-interval", 0.05, "--", *job, env=machine.env)
        run = wait_for(lambda: runs_of("a"))[0]
        wait_for(lambda: (show(run)["duration_seconds"] or 0) > 0.4)
        assert show(run)["status"] == "running"
        assert "still running" in wattrun("resume", "a", status=125).stderr
        process.kill()
        family.assert_gone()
        killed = show(run)
        assert (killed["status"], killed["exit_code"]) == ("interrupted", None)
        wattrun("resume", "a", "--json", "s.json", env=machine.env)
    summary = read_json("s.json")
    assert [attempt["status"] for attempt in summary["attempts"]] == ["interrupted", "succeeded"]
    assert summary["duration_seconds"] >= killed["duration_seconds"] + 0.3
    assert summary["energy_joules"] == pytest.approx(
        60 * summary["duration_seconds"], abs=summary["uncertainty_joules"] + 0.1
    )
    assert summary["energy_joules"] == pytest.approx(show(run)["energy_joules"])


def test_a_job_that_saves_and_exits_on_sigterm_is_not_finished(family):
    process = family.start("--name", "a", "--", *sh(f"trap 'exit 0' TERM; echo ready; {until_file('never')}"))
    wait_for_text(process.out, "ready")
    process.terminate()
    assert "to resume" in finish(process)
    assert show("a")["status"] == "interrupted"


def test_resume_says_what_has_drifted(wattrun):
    first = commit("first")
    wattrun("--name", "a", "--", "true", env={"OMP_NUM_THREADS": "2"})
    second = commit("second")
    Path("code.py").write_text("edited")
    with Machine(cards=1) as machine:
        said = wattrun("resume", "a", "--nproc", 2, env=machine.env).stderr
    for change in (
        f"commit changed from {first} to {second}",
        "dirty flag changed from false to true",
        "OMP_NUM_THREADS changed from 2 to 1",
        "the GPUs changed from [] to",
        "ranks changed from 1 to 2",
    ):
        assert change in said


def test_secrets_in_a_command_are_not_stored_and_are_asked_for_again(wattrun):
    job = ["true", "--hf-token", "hunter2-flag", "--max-tokens", "77", "url=hunter2-variable"]
    wattrun("--name", "a", "--json", "checkpoints.json", "--", *job, env={"MY_PASSWORD": "hunter2-variable"})
    assert "hunter2" not in stored_text() + text_of("checkpoints.json")
    assert "77" in show("a")["command"]
    assert "Give the command again" in wattrun("resume", "a", status=125).stderr
    wattrun("resume", "a", "--", *job)
    assert len(show("a")["attempts"]) == 2


def test_a_newer_format_is_not_resumed(wattrun):
    wattrun("--name", "a", "--", "true")
    (only_run("a") / "wattrun/attempt-0/attempt.json").write_text('{"format_version": 99, "command": ["true"]}')
    assert "format version 99" in wattrun("resume", "a", status=125).stderr


def test_a_run_with_no_recipe_takes_no_override(wattrun):
    wattrun("--name", "a", "--", "true")
    assert "no recipe to override" in wattrun("resume", "a", "lr=1", status=125).stderr


def test_the_job_goes_on_where_no_folder_can_be_made(wattrun):
    result = wattrun("--name", "a", "--root", "/proc/none", "--json", "s.json", "--", *sh("echo ran; exit 3"), status=3)
    assert result.stdout == "ran\n"
    assert result.stderr.count("/proc/none") == 1
    assert read_json("s.json")["status"] == "failed"


@pytest.mark.parametrize("largest_file", [10, 6000])
def test_the_job_goes_on_when_files_cannot_grow(wattrun, largest_file):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))

    result = wattrun("--name", "a", "--record-interval", 0.05, "--", *sh("seq 9000; sleep 0.4"), preexec_fn=limit)
    assert result.stdout.endswith("\n9000\n")
    assert result.stderr.count("too large") == 1
    assert "succeeded" in result.stderr
