import socket
import sys
from pathlib import Path

import pytest
import wattrun
from omegaconf import OmegaConf
from support import WATTRUN


@pytest.fixture(autouse=True)
def _no_popped_rank(monkeypatch):
    monkeypatch.setattr(wattrun.device_config, "_popped_rank", -1)


TORCH = "RANK={0} WORLD_SIZE=4 LOCAL_RANK={1} LOCAL_WORLD_SIZE=2"
SLURM = "SLURM_STEP_ID=0 SLURM_PROCID={0} SLURM_STEP_NUM_TASKS=4 SLURM_LOCALID={1}"
OPEN_MPI = "OMPI_COMM_WORLD_RANK={0} OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_LOCAL_RANK={1}"
MPICH = "PMI_RANK={0} PMI_SIZE=4 MPI_LOCALRANKID={1}"
LIGHTNING = "NODE_RANK={2} LOCAL_RANK={1} WORLD_SIZE=4"
TORCH_IN_SLURM = TORCH + " SLURM_STEP_ID=0 SLURM_PROCID={2} SLURM_STEP_NUM_TASKS=2 SLURM_LOCALID=0"


@pytest.mark.parametrize("variables", [TORCH, SLURM, OPEN_MPI, MPICH, LIGHTNING, TORCH_IN_SLURM])
def test_one_main_process_over_two_hosts(monkeypatch, variables):
    found = []
    for rank in range(4):
        for setting in variables.format(rank, rank % 2, rank // 2).split():
            monkeypatch.setenv(*setting.split("="))
        assert (wattrun.is_distributed(), wattrun.is_launched_using_sg()) == (True, False)
        once = wattrun.multi_process_safe(lambda value: value)("ran")
        found.append((wattrun.is_main_process(), wattrun.device_config.assigned_rank, once))
    assert found == [(True, 0, "ran"), (False, 1, None), (False, 0, "ran"), (False, 1, None)]


def test_a_batch_script_is_the_only_process(monkeypatch):
    monkeypatch.setenv("SLURM_PROCID", "0")
    monkeypatch.setenv("SLURM_NTASKS", "4")
    assert (wattrun.is_distributed(), wattrun.is_main_process(), wattrun.device_config.assigned_rank) == (
        False,
        True,
        -1,
    )


def test_ranks_that_wattrun_starts(python):
    source = "os.write(1, f'{wattrun.is_main_process()}-{wattrun.is_launched_using_sg()}\\n'.encode())"
    assert sorted(python(source, before=[WATTRUN, "--nproc", "2", "--"]).split()) == ["False-True", "True-True"]


def test_popping_takes_exactly_the_flag_and_its_value():
    sys.argv += ["--name", "a", "--names=b", "x=1", "--local-rank=2", "--name=c", "--", "--name", "d"]
    assert wattrun.device_config.assigned_rank == 2
    assert (wattrun.pop_arg("name"), wattrun.pop_arg("absent", 5), wattrun.pop_local_rank()) == ("c", 5, 2)
    assert sys.argv == ["train.py", "--names=b", "x=1", "--", "--name", "d"]
    assert (wattrun.pop_local_rank(), wattrun.device_config.assigned_rank, wattrun.is_main_process()) == (-1, 2, False)
    sys.argv[1:] = ["--local_rank", "x"]
    with pytest.raises(ValueError, match="whole number"):
        wattrun.pop_local_rank()


def test_init_trainer_shares_the_resolvers():
    sys.argv += ["--local_rank", "0"]
    wattrun.init_trainer()
    cfg = OmegaConf.create({"a": "${cond:true,${mul:2,3},0}", "b": "${class:pathlib.Path}", "c": "${last:[1,2]}"})
    assert (cfg.a, cfg.b, cfg.c, sys.argv) == (6, Path, 2, ["train.py"])


def test_the_device(python, machine):
    source = "print(wattrun.device_config.device, wattrun.device_config.is_cuda)"
    assert python(source, machine.env) == "cuda True"
    assert python(source, machine.env | {"CUDA_VISIBLE_DEVICES": ""}) == "cpu False"


def test_a_free_port_can_be_bound():
    with socket.socket() as listener:
        port = wattrun.find_free_port()
        listener.bind(("127.0.0.1", port))
        assert listener.getsockname()[1] == port > 0


def test_variables_are_read_afresh(monkeypatch):
    variables = wattrun.EnvironmentVariables()
    for name in ("WANDB_BASE_URL", "UPLOAD_LOGS", "FILE_LOG_LEVEL", "CRASH_HANDLER"):
        monkeypatch.delenv(name, raising=False)
    assert (variables.WANDB_BASE_URL, variables.LOCAL_RANK, variables.UPLOAD_LOGS) == (None, -1, True)
    assert (variables.FILE_LOG_LEVEL, variables.CONSOLE_LOG_LEVEL, variables.CRASH_HANDLER) == ("DEBUG", "INFO", "TRUE")
    monkeypatch.setenv("UPLOAD_LOGS", "true")
    monkeypatch.setenv("CONSOLE_LOG_LEVEL", "error")
    assert (variables.UPLOAD_LOGS, variables.CONSOLE_LOG_LEVEL) == (False, "ERROR")


def test_the_two_log_levels(wattrun):
    job = [sys.executable, "-c", "import wattrun; wattrun.StatAggregator('odd', lambda: 1 / 0, max).sample()"]
    for name, console, file in [("a", "INFO", "ERROR"), ("b", "error", "warning")]:
        result = wattrun("--name", name, "--", *job, env={"CONSOLE_LOG_LEVEL": console, "FILE_LOG_LEVEL": file})
        logged = "".join(path.read_text() for path in Path("checkpoints", name).rglob("wattrun.log"))
        assert ("cannot read odd" in result.stderr, "WARNING cannot read odd" in logged) == (name == "a", name == "b")
