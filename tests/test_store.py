import ast
import errno
import importlib
import json
import linecache
from pathlib import Path

import nbformat
import pandas as pd
import pytest
import tiny
import torch

import mrclib
from mrclib import Config, adversarial, registry
from mrclib.data import scimeta
from mrclib.errors import BadInput, MrcError
from mrclib.models import heads
from mrclib.paths import shipped
from mrclib.study import driver, fingerprint, keys, runs, versions, weights
from mrclib.study.store import Run


@pytest.fixture
def trainings(monkeypatch):
    """The configs that were really trained."""
    seen, train = [], runs._train
    monkeypatch.setattr(runs, "_train", lambda c, *rest: seen.append(c) or train(c, *rest))
    return seen


def test_a_run_is_trained_once(trainings):
    first, again = mrclib.run(tiny.config()), mrclib.run(tiny.config(epsilon=2))
    assert len(trainings) == 1
    assert again.record == first.record
    assert again.scores["f1"] == pytest.approx(100 * again.answers.f1.mean(), abs=1e-3)
    assert mrclib.run(tiny.config(), retrain=True).record.finished > first.record.finished


def test_a_stored_run_holds_no_text():
    folder = mrclib.run(tiny.config(rounds=1, pool=24)).folder
    assert {path.name for path in folder.iterdir()} == {
        "record.json",
        "answers.csv",
        "pool.csv",
        "rounds.csv",
    }
    assert all(path.read_bytes().isascii() for path in folder.iterdir())


def test_self_training_starts_from_the_stored_base_run(trainings):
    base, more = (mrclib.run(tiny.config(rounds=count, pool=24, null_bias=-10)) for count in (0, 2))
    assert [config.rounds for config in trainings] == [0, 2]
    assert more.record.losses[:6] == base.record.losses
    assert len(more.record.losses) > 6
    assert set(more.table("pool")["round"]) == {1, 2}


def test_missing_weights_are_trained_again_and_the_cache_is_bounded(trainings, monkeypatch):
    monkeypatch.setenv("MRC_CACHE_GB", "0.0001")
    first, second = (mrclib.run(tiny.config(seed=seed)) for seed in (0, 1))
    assert [weights.has(run.record.key) for run in (first, second)] == [False, True]
    second.reader()
    assert len(trainings) == 2
    assert first.reader().config.seed == 0
    assert len(trainings) == 3


@pytest.mark.parametrize("file", ["record.json", "answers.csv"])
def test_a_damaged_run_says_what_to_do(file):
    path = mrclib.run(tiny.config()).folder / file
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(BadInput, match=f"{file} is damaged.*delete its folder"):
        len(mrclib.run(tiny.config()).answers)


@pytest.mark.parametrize(
    ("error", "advice"),
    [(OSError(errno.ENOSPC, "full"), "disk is full"), (torch.OutOfMemoryError(), "accumulation")],
)
def test_running_out_of_room_stores_nothing_and_says_what_to_do(monkeypatch, error, advice):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(pd.DataFrame, "to_csv", fail)
    with pytest.raises(MrcError, match=advice):
        mrclib.run(tiny.config())
    assert not list(Path("out").glob("smoke/runs/*"))


def test_every_setting_that_matters_changes_the_key():
    base = tiny.config(adversarial="pgd", rounds=1, pool=24)
    other = {
        "split": "held",
        "scored": "tuning",
        "data": "cail2019",
        "encoder": "other",
        "layers": "gru",
        "head": "span",
        "pooling": "mean",
        "precision": "auto",
        "adversarial": "fgm",
        "norm": "batch",
        "confidence": "sum",
        "dev": scimeta.FILES[0],
        "pool_file": scimeta.FILES[0],
        "model": "pipeline",
        "always": "yes",
        "selection": "balanced",
    }
    for owner, change in (
        ({"head": "three_losses"}, {"loss_weights": (1, 1, 2)}),
        ({"model": "qanet", "layers": ()}, {"blocks": 2}),
        ({"model": "qanet", "layers": ()}, {"vectors": scimeta.FILES[0]}),
    ):
        assert keys.key(base.but(**owner)) != keys.key(base.but(**owner, **change))
    apart = {"profile", "loss_weights", "blocks", "vectors"}
    for name, value in base.model_dump(exclude={*apart, *other}).items():
        if isinstance(value, bool):
            other[name] = not value
        else:
            other[name] = value / 2 or 0.5 if isinstance(value, float) else (value or 0) + 1
    found = {keys.key(base.but(**{name: value})) for name, value in other.items()}
    assert len(found - {keys.key(base)}) == len(other)


def test_a_file_is_known_by_its_content(tmp_path):
    def key(name, answer):
        (tmp_path / name).write_text(f"question,context,answer\nq,a b c,{answer}", encoding="utf-8")
        return keys.key(tiny.config(data=tmp_path / name))

    assert key("one.csv", "a") == key("two.csv", "a") != key("two.csv", "b c")


def test_other_questions_under_a_benchmark_s_name_are_other_data(tmp_path, monkeypatch):
    monkeypatch.setenv("MRC_DATA", str(tmp_path))
    official = keys.key(Config(data="cmrc2018"))
    (tmp_path / "cmrc2018_train.json").write_bytes(scimeta.FILES[0].read_bytes())
    assert keys.key(Config(data="cmrc2018")) != official


def test_editing_a_method_invalidates_only_its_own_runs(monkeypatch):
    configs = [tiny.config(adversarial=name) for name in ("none", "fgm", "pgd")]
    before = [keys.key(config) for config in configs]
    monkeypatch.setattr(adversarial.PGD, "attack", lambda self, objective, gradient: gradient)
    assert [keys.key(c) == key for c, key in zip(configs, before, strict=True)] == [1, 1, 0]
    monkeypatch.setattr(heads, "IMPOSSIBLE", -5.0)
    assert keys.key(configs[0]) != before[0]


def run_cell(text, name):
    """Run code as IPython does: under `__main__`, with its source in the line cache."""
    linecache.cache[name] = (len(text), None, text.splitlines(keepends=True), name)
    exec(compile(text, name, "exec"), {"__name__": "__main__"})


CELL = """
import mrclib
from mrclib.adversarial import FGM

SCALE = 2

def stretch(delta):
    return SCALE * delta

@mrclib.register("perturber", "mine")
class Mine(FGM):
    def attack(self, objective, gradient):
        return stretch(super().attack(objective, gradient))
"""


def test_a_method_from_a_cell_retrains_when_edited_and_only_then(trainings, monkeypatch):
    monkeypatch.setitem(registry._PARTS, "perturber", dict(registry._PARTS["perturber"]))
    edits = [
        ("", "", 1),
        ("def stretch(delta):", "def stretch(delta: int):  # A comment.\n    'Docs.'", 1),
        ("SCALE = 2", "SCALE = 3", 2),
        ("SCALE * delta", "SCALE + delta", 3),
        ("", "", 3),
    ]
    for number, (old, new, count) in enumerate(edits):
        run_cell(CELL.replace(old, new), f"<cell {number}>")
        mrclib.run(tiny.config(adversarial="mine"))
        assert len(trainings) == count, new


@pytest.mark.parametrize("installed", [False, True])
def test_a_user_s_module_counts_and_an_installed_one_does_not(tmp_path, monkeypatch, installed):
    name = f"helper_{installed}"
    (tmp_path / f"{name}.py").write_text("SCALE = 1", encoding="utf-8")
    if installed:
        (tmp_path / f"{name}-1.dist-info").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    helper = importlib.import_module(name)

    def method():
        return helper.SCALE

    before = fingerprint.fingerprint(method)
    helper.SCALE = 2
    assert (fingerprint.fingerprint(method) == before) == installed


def test_the_field_that_python_3_15_adds_to_an_import_changes_no_fingerprint():
    old, new = (ast.parse("import os").body[0] for _ in "ab")
    old._fields, new._fields, new.is_lazy = ("names",), ("names", "is_lazy"), 0
    before, after = (list(map(fingerprint._token, fingerprint._nodes(each))) for each in (old, new))
    assert before == after


def test_the_library_s_code_is_the_code_that_its_versions_name():
    seals = json.loads(versions.SEALS.read_bytes())
    changed = [
        name
        for name in versions.built_in()
        if seals.get(name, {}).get("code") != fingerprint.fingerprint(*versions.code_of(name))
    ]
    assert not changed, "See 'Changing a method' in docs/runs.md."


@pytest.mark.parametrize("data_here", [False, True])
def test_every_shipped_run_opens_and_is_found(data_here, request, monkeypatch):
    if data_here:
        request.getfixturevalue("benchmark_folder")
    else:
        monkeypatch.delenv("MRC_DATA", raising=False)
    folders = list(shipped("results").glob("*/runs/*"))
    assert folders
    # FreeLB's runs are found only where its cell has run.
    cells = nbformat.read(driver.choose(["06"])[0], as_version=4).cells
    [method] = [cell.source for cell in cells if "class FreeLB" in cell.source]
    Path(f"freelb_{data_here}.py").write_text(
        f"import mrclib\nfrom mrclib import adversarial\n{method}", "utf-8"
    )
    monkeypatch.setitem(registry._PARTS, "perturber", dict(registry._PARTS["perturber"]))
    monkeypatch.syspath_prepend(Path.cwd())
    importlib.import_module(f"freelb_{data_here}")
    for folder in folders:
        run = Run.open(folder)
        assert keys.key(Config.stored(run.record.config)) == folder.name
        assert run.scores["f1"] == pytest.approx(100 * run.answers.f1.mean(), abs=1e-3)
        assert all(len(run.table(name)) for name in run.record.tables)
        assert all(path.read_bytes().isascii() for path in folder.iterdir())


def test_a_run_that_saw_the_pool_s_labels_is_not_taken_for_one_that_did_not():
    aside = tiny.config(data=scimeta.FILES[0], pool=24)
    assert keys.key(aside) != keys.key(aside.but(pool_file=scimeta.FILES[0]))
