import collections
import copy
import gc
import math
import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
import pytest
import wattrun
from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf
from support import WATTRUN
from wattrun import Config

FILES = {
    "main.yaml": "defaults: [_self_, {arch_params: small}]\nlr: 0.1\ndouble: ${mul:${lr},2}\nneed: ???\n"
    "sizes: [1, '${lr}', {a: 2}]\nwhen: ${now:%f}\n1: one\n",
    "arch_params/small.yaml": "width: 8\ntwice: ${add:${.width},${.width}}\n",
    "arch_params/large.yaml": "defaults: [small]\nwidth: 64\n",
}


@pytest.fixture
def cfg():
    for name, text in FILES.items():
        Path("conf", name).parent.mkdir(exist_ok=True)
        Path("conf", name).write_text(text)
    return wattrun.load_recipe("main.yaml", "conf", ["lr=0.25"])


def test_reading(cfg):
    assert (cfg.lr, cfg["double"], cfg[1], cfg.arch_params.twice, cfg.sizes[-1].a) == (0.25, 0.5, "one", 16, 2)
    assert list(cfg) == ["lr", "double", "need", "sizes", "when", 1, "arch_params"]
    assert dict(**cfg.arch_params) == cfg.arch_params == {"width": 8, "twice": 16}
    assert cfg.sizes == [1, 0.25, {"a": 2}] == cfg.sizes[:1] + cfg.sizes[1:]
    assert ("lr" in cfg, "need" in cfg, "absent" in cfg, [] in cfg) == (True, False, False, False)
    assert (cfg.get("need", 3), cfg.get("absent"), getattr(cfg, "absent", 4)) == (3, None, 4)
    assert cfg.to_dict()["need"] == "???"
    assert cfg.to_dict(resolve=False)["double"] == "${mul:${lr},2}"
    assert "lr" in dir(cfg)


def test_errors_are_fitting(cfg):
    with pytest.raises(AttributeError, match="did you mean 'double'"):
        _ = cfg.doubel
    with pytest.raises(KeyError):
        cfg["absent"]
    with pytest.raises(IndexError):
        cfg.sizes[3]
    with pytest.raises(wattrun.MissingMandatoryValue):
        _ = cfg.need
    cfg.loop = "${loop}"
    with pytest.raises(wattrun.InterpolationError):
        _ = cfg.loop
    with pytest.raises(wattrun.RecipeNotFoundError, match=os.path.abspath("conf/absent.yaml")):
        wattrun.load_recipe("absent", "conf")
    with pytest.raises(ValueError, match="lrr"):
        wattrun.load_recipe("main", "conf", ["lrr=1"])


def test_assignment_flows_through_interpolations(cfg):
    arch, sizes = cfg.arch_params, cfg.sizes
    cfg.lr = numpy.float32(2)
    cfg["new"] = {"path": Path("a/b"), "pair": (numpy.int64(1), 2**70), "arch": arch}
    arch.width = 5
    sizes.append("${double}")
    sizes[0:1] = [7, 8]
    del sizes[3], cfg.need
    assert (cfg.double, cfg.arch_params.twice, sizes) == (4, 10, [7, 8, 2, 4])
    assert cfg.new == {"path": "a/b", "pair": [1, 2**70], "arch": {"width": 8, "twice": 16}}
    assert cfg.pop("arch_params") == {"width": 5, "twice": 10}
    del cfg
    gc.collect()
    assert sizes[3] == 4


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda cfg: pickle.loads(pickle.dumps(cfg))])
def test_copies_are_whole_and_apart(cfg, clone):
    cfg.job = "${hydra:job.config_name}"
    whole, part = clone(cfg), clone(cfg.sizes)
    cfg.lr = 9
    assert (whole.double, part[1], whole.when, whole.job) == (0.5, 0.25, cfg.when, cfg.job)
    whole.lr = 1
    assert (whole.double, cfg.double) == (2, 18)
    assert clone(cfg.pop("arch_params")) == {"width": 8, "twice": 16}


text = st.text(st.characters(codec="utf-8"), max_size=8).filter(lambda text: "${" not in text and text != "???")
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | text
trees = st.recursive(scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(text, inner, max_size=3))


@given(trees)
def test_any_tree_comes_back_from_every_form(tree):
    cfg = Config({"tree": tree})
    forms = [cfg.to_dict(), OmegaConf.to_container(OmegaConf.create(cfg.to_yaml())), copy.deepcopy(cfg).to_dict()]
    assert [repr(form) for form in forms] == [repr({"tree": tree})] * 3


def test_omegaconf_both_ways(cfg):
    theirs = cfg.to_omegaconf()
    assert OmegaConf.to_container(theirs, resolve=True) == cfg.to_dict()
    wattrun.override_cfg(cfg, OmegaConf.create({"arch_params": {"depth": "${lr}"}, "sizes": [0]}))
    assert (cfg.arch_params, cfg.sizes) == ({"width": 8, "twice": 16, "depth": 0.25}, [0])
    OmegaConf.set_struct(theirs, True)
    wattrun.add_params_to_cfg(theirs, ["a.b=[1, 2]", "c=${add:1,${lr}}"])
    assert (theirs.a.b, theirs.c) == ([1, 2], 1.25)


@pytest.mark.parametrize("kind", [Config, dict])
def test_merging_in_place(kind):
    cfg = kind({"a": {"b": 1, "c": 2}})
    assert wattrun.override_cfg(cfg, {"a": {"b": 3, "new": None}}) is None
    assert wattrun.add_params_to_cfg(cfg, ["a.c=1e-3", "x.y=true"]) is None
    assert cfg == {"a": {"b": 3, "c": 0.001, "new": None}, "x": {"y": True}}


def test_subconfigs_and_export(cfg):
    assert wattrun.load_arch_params("large", "conf") == {"width": 64, "twice": 128}
    assert wattrun.load_recipe_from_subconfig("small", "arch_params", Path("conf"), ["arch_params.width=1"]).twice == 2
    for load in (wattrun.load_dataset_params, wattrun.load_training_hyperparams):
        with pytest.raises(wattrun.RecipeNotFoundError):
            load("small", "conf")
    wattrun.export_recipe("main", "out.yaml", "conf")
    assert OmegaConf.to_container(OmegaConf.load("out.yaml"))["double"] == "${mul:${lr},2}"


def test_resolvers_may_give_any_object(cfg):
    wattrun.register_resolver("root", math.sqrt)
    wattrun.register_resolver("make", lambda kind, items: kind(items))
    cfg.update(kind="${class:collections.Counter}", made="${make:${kind},[a,a]}", root="${root:16}", text="is ${kind}")
    assert (cfg.kind, cfg.root, cfg.text) == (collections.Counter, 4, f"is {collections.Counter}")
    assert cfg.made == {"a": 2}
    assert cfg.to_dict()["kind"] is pickle.loads(pickle.dumps(cfg)).kind is collections.Counter


def test_a_resolver_that_misbehaves_raises(cfg):
    def interrupt():
        raise KeyboardInterrupt

    wattrun.register_resolver("divide", lambda: 1 / 0)
    wattrun.register_resolver("meddle", lambda: cfg.pop("sizes"))
    wattrun.register_resolver("interrupt", interrupt)
    cfg.update(a="${divide:}", b="${meddle:}", c="${interrupt:}")
    with pytest.raises(wattrun.InterpolationError, match="division by zero") as caught:
        _ = cfg.a
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    with pytest.raises(wattrun.InterpolationError, match="may not change"):
        _ = cfg.b
    with pytest.raises(KeyboardInterrupt):
        _ = cfg.c


def test_threads_share_a_config(cfg):
    wattrun.register_resolver("slow", lambda number: os.sched_yield() or number)

    def use(number):
        cfg[f"key{number}"] = f"${{slow:{number}}}"
        return cfg[f"key{number}"]

    assert list(ThreadPoolExecutor(8).map(use, range(300))) == list(range(300))


def test_the_usual_folders_are_the_scripts_projects(cfg, python):
    Path("setup.py").touch()
    Path("tools").mkdir()
    source = """
        os.chdir("/")
        print(wattrun.load_recipe("main").lr, wattrun.get_checkpoints_dir_path("a", run_id="RUN_1"))
        assert not os.path.exists(os.path.dirname(wattrun.get_checkpoints_dir_path("a")))
        assert os.path.isdir(wattrun.get_project_checkpoints_dir_path())
    """
    assert python(source, path="tools/train.py") == f"0.1 {os.path.realpath('checkpoints/a/RUN_1')}"


def test_a_checkpoints_package_counts_only_inside_the_project(python):
    for folder in ("project/src/checkpoints", "elsewhere/checkpoints"):
        Path(folder).mkdir(parents=True)
        Path(folder, "__init__.py").touch()
    Path("project/.env").touch()
    source = "sys.path.append(os.environ['MORE']); print(os.path.relpath(wattrun.get_checkpoints_dir_path('a')))"
    assert python(source, {"MORE": "project/src"}, "project/x.py") == "project/src/checkpoints/a"
    assert python(source, {"MORE": "elsewhere"}, "project/x.py") == "project/checkpoints/a"


def test_with_no_project_there_is_no_root():
    assert wattrun.get_project_checkpoints_dir_path() is None
    with pytest.raises(ValueError, match="ckpt_root_dir"):
        wattrun.get_checkpoints_dir_path("a")
    with pytest.raises(wattrun.RecipeNotFoundError, match="recipes_dir_path"):
        wattrun.load_recipe("main")
    assert wattrun.get_ckpt_local_path("a", "best.pth", None, "root", "RUN_1") == "root/a/RUN_1/best.pth"
    assert wattrun.get_ckpt_local_path("a", "best.pth", "/given.pth") == "/given.pth"


def test_a_runs_config_is_current_inside_it_and_saved_after(cfg, python):
    assert (wattrun.current_config(), wattrun.get_latest_run_id("main", "root")) == (None, None)
    for lr in (1, 2):
        before = [WATTRUN, "--root", "root", "--config-dir", "conf", "--config-name", "main", f"+extra={lr}", "--"]
        when = python("print(wattrun.current_config().when)", before=before)
    Path("conf/main.yaml").unlink()
    first, latest = sorted(os.listdir("root/main"))
    assert wattrun.get_latest_run_id("main", "root") == latest
    assert wattrun.load_experiment_cfg("main", "root", first).extra == 1
    assert (wattrun.load_experiment_cfg("main", "root").extra, wattrun.load_experiment_cfg("main", "root").when) == (
        2,
        when,
    )
    Path("root/bare").mkdir()
    for name in ("absent", "bare"):
        with pytest.raises(FileNotFoundError):
            wattrun.load_experiment_cfg(name, "root")
    assert wattrun.get_latest_run_id("bare", "root") is None


def holds_itself():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda cfg: wattrun.load_recipe(None, "conf"), TypeError),
        (lambda cfg: wattrun.load_recipe("main\0", "conf"), ValueError),
        (lambda cfg: wattrun.load_recipe("main", 3), TypeError),
        (lambda cfg: wattrun.load_recipe("main", "conf", "lr=1"), TypeError),
        (lambda cfg: wattrun.load_recipe("main", "conf", [None]), TypeError),
        (lambda cfg: wattrun.load_recipe_from_subconfig("small", None, "conf"), TypeError),
        (lambda cfg: wattrun.load_experiment_cfg("", "root"), ValueError),
        (lambda cfg: wattrun.get_checkpoints_dir_path("../x", "root"), ValueError),
        (lambda cfg: wattrun.get_checkpoints_dir_path("x", "root", "../.."), ValueError),
        (lambda cfg: wattrun.override_cfg(cfg, [1]), TypeError),
        (lambda cfg: wattrun.override_cfg(None, {}), TypeError),
        (lambda cfg: wattrun.register_resolver("a", 3), TypeError),
        (lambda cfg: cfg.update(a=object()), TypeError),
        (lambda cfg: cfg.update(a={(1, 2): 3}), ValueError),
        (lambda cfg: cfg.update(a=holds_itself()), ValueError),
        (lambda cfg: cfg.sizes["a"], TypeError),
        (lambda cfg: cfg.sizes[2**70], IndexError),
        (lambda cfg: cfg.sizes.__setitem__(slice(0, 2), [object()]), TypeError),
        (lambda cfg: Config([1]), ValueError),
    ],
)
def test_bad_arguments_raise_and_change_nothing(cfg, call, error):
    before = cfg.to_yaml()
    with pytest.raises(error):
        call(cfg)
    assert cfg.to_yaml() == before
