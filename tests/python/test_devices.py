import dataclasses
import json
import os
import signal
from pathlib import Path

import numpy
import pytest
import wattrun
from wattrun import BenchmarkCache, BenchmarkWorkerConfig, DeviceBenchmarkResult, DeviceChoice

CONFIG = {"model": {"num_neurons": 8}, "device": {"min_gpu_speedup": 1.5}}
DATA = numpy.ones((6, 3)), numpy.ones((6, 1)), numpy.ones((2, 3)), numpy.ones(2)
WORKER = ["sh", "-c", 'echo "{\\"times\\": [$0]}"', "{wattrun.cfg.cost}"]


@pytest.fixture
def idle(tmp_path, monkeypatch):
    (tmp_path / "stat").write_text("cpu  0 0 0 0 0 0 0 0 0 0\n")
    monkeypatch.setenv("WATTRUN_PROCFS", str(tmp_path))


def test_the_dataclasses_go_to_json_and_back():
    result = DeviceBenchmarkResult("gpu", [1.0], 1.0, 1.0, 0.0, 5.0, 0.1, True, ["A"])
    choice = DeviceChoice("gpu", "faster", None, result)
    assert choice.to_dict() == {"device": "gpu", "reason": "faster", "cpu_result": None, "gpu_result": result.to_dict()}
    assert DeviceChoice.from_dict(json.loads(json.dumps(choice.to_dict()))) == choice
    assert DeviceBenchmarkResult.from_dict({"device": "gpu", "median_seconds": None}) == DeviceBenchmarkResult("gpu")
    settings = dataclasses.make_dataclass("Settings", ["model"])({"num_neurons": 8})
    job = BenchmarkWorkerConfig.from_config(settings, Path("data.npz"), 1, 2, 3)
    assert (
        BenchmarkWorkerConfig.from_dict(job.to_dict())
        == job
        == BenchmarkWorkerConfig("data.npz", {"model": {"num_neurons": 8}}, 1, 2, 3)
    )
    assert list(BenchmarkCache({}, 3, "2", "3", [], "cpu", choice).to_overhead())[-1] == "cpu_name"


def test_choose_device_and_apply(idle, monkeypatch):
    Path("recipe.yaml").write_text("cost: 3")
    options = {"config_name": "recipe", "candidates": ["usual", "cpu cost=1 env:A=b"], "warmup": 0, "repeats": 2}
    choice = wattrun.choose_device(WORKER, **options)
    assert (choice.device, choice.overrides, choice.cpu_result.times, choice.results[1].gain) == (
        "cpu",
        ["cost=1"],
        [1, 1],
        3,
    )
    assert DeviceChoice.from_dict(choice.to_dict()) == choice
    again = wattrun.choose_device(WORKER, min_gain=4, **options)
    assert (again.device, again.cached) == ("usual", True)
    monkeypatch.setattr(os, "environ", {"CUDA_VISIBLE_DEVICES": "3"})
    DeviceChoice("gpu", "").apply()
    assert os.environ == {"CUDA_VISIBLE_DEVICES": "3", "WATTRUN_DEVICE": "gpu"}
    choice.apply()
    assert (os.environ["CUDA_VISIBLE_DEVICES"], os.environ["A"]) == ("", "b")


def test_ctrl_c_reaches_python_after_the_trial_has_gone():
    with pytest.raises(KeyboardInterrupt):
        wattrun.choose_device(["sh", "-c", f"kill -INT {os.getpid()}; exec sleep 100"], candidates=["a", "b"])
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_the_callers_own_worker_runs_in_fresh_processes(python, machine, idle):
    source = """
        import numpy

        def worker(job):
            data = numpy.load(job.data_path)
            assert (data["input_features"].dtype, data["input_labels"].shape) == ("float32", (6,))
            assert (job.benchmark_epochs, job.benchmark_repeats, job.warmup_epochs) == (4, 2, 10)
            print("no newline", end="")
            return {"times": [3.0 if os.environ.get("CUDA_VISIBLE_DEVICES") == "" else 1.5], "gpu_detected": True}

        if __name__ == "__main__":
            data = numpy.ones((6, 3)), numpy.ones((6, 1)), numpy.ones((2, 3)), numpy.ones(2)
            for name, threshold in (("a", 1.5), ("renamed", 2.5)):
                config = {"model": {"model_name": name}, "device": {"min_gpu_speedup": threshold}}
                config["output"] = {"cache_dir": "kept"}
                choice = wattrun.choose_training_device(config, *data, 4, 2, worker=worker)
                cpu, gpu = choice.cpu_result, choice.gpu_result
                print(choice.device, choice.cached, cpu.seconds_per_epoch, gpu.median_seconds)
    """
    assert python(source, machine.env).splitlines() == ["gpu False 0.75 1.5", "cpu True 0.75 1.5"]
    assert len(list(Path("kept").glob("*.json"))) == 1


def test_with_no_gpu_the_answer_is_the_cpu(no_sensor):
    choice = wattrun.choose_training_device(wattrun.Config(CONFIG), *DATA)
    assert (choice.device, choice.gpu_result) == ("cpu", None)
    assert "no GPU" in choice.reason
    assert wattrun.choose_training_device({"device": {"benchmark_device": False}}, *DATA).device == "cpu"


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: wattrun.choose_device("python train.py"), TypeError),
        (lambda: wattrun.choose_device([]), ValueError),
        (lambda: wattrun.choose_device(["a\0"]), ValueError),
        (lambda: wattrun.choose_device(["true"], objective="cost"), ValueError),
        (lambda: wattrun.choose_device(["true"], repeats=0), ValueError),
        (lambda: wattrun.choose_device(["true"], repeats=1.5), TypeError),
        (lambda: wattrun.choose_device(["false"], candidates=["a", "b"]), wattrun.JobError),
        (lambda: wattrun.choose_training_device({"device": {}}, *DATA), KeyError),
        (lambda: wattrun.choose_training_device({"device": {"min_gpu_speedup": 1}}, *DATA), ValueError),
        (lambda: wattrun.choose_training_device({"device": {"mode": "tpu"}}, *DATA), ValueError),
        (lambda: wattrun.choose_training_device({"device": {"mode": "gpu"}}, *DATA), wattrun.NotFoundError),
        (lambda: wattrun.choose_training_device(None, *DATA), TypeError),
        (lambda: wattrun.choose_training_device(CONFIG, *DATA[:3], numpy.ones(5)), ValueError),
        (lambda: wattrun.choose_training_device(CONFIG, *DATA, benchmark_epochs=0), ValueError),
        (lambda: wattrun.choose_training_device(CONFIG, *DATA, worker=lambda job: 1), ValueError),
    ],
)
def test_bad_arguments_raise(no_sensor, call, error):
    with pytest.raises(error):
        call()
