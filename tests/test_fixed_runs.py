"""Small runs whose losses may change only together with a component's version.

After raising a version, `python tests/test_fixed_runs.py` writes fixed_runs.json again.
"""

import json
import os
import tempfile
from pathlib import Path

import pytest

import mrclib
from mrclib import Config, hardware

FILE = Path(__file__).with_name("fixed_runs.json")
# Spelt out in full, so that tuning a profile does not touch these runs.
COMMON = {
    "profile": "smoke",
    "split": "embedded",
    "encoder": "tiny",
    "precision": "fp32",
    "steps": 8,
    "batch_size": 8,
    "learning_rate": 0.003,
    "window": 96,
    "overlap": 16,
    "sample": 24,
    "pool": 16,
}
RUNS = {
    "span": {"head": "span", "layers": ["gru"], "skip_below": 0.5},
    "fgm": {
        "head": "fusion",
        "layers": ["attention", "bigru"],
        "adversarial": "fgm",
        "balance_yes_no": True,
        "crop": 64,
    },
    "pgd": {"layers": ["bare_attention"], "adversarial": "pgd", "crop": 48, "layer_decay": 0.8},
    "self-training": {
        "data": "cmrc2018",
        "rounds": 1,
        "threshold": 0,
        "round_epochs": 1,
        "crop": 64,
    },
}


def measure(name):
    run = mrclib.run(Config.stored(COMMON | RUNS[name]))
    return {
        "versions": run.record.versions,
        "losses": run.record.losses,
        "f1": round(run.scores["f1"], 2),
        "confidence": float(f"{run.answers.confidence.mean():.4g}"),
    }


@pytest.mark.skipif(hardware.device().type != "cpu", reason="the numbers are a CPU's")
@pytest.mark.parametrize("name", RUNS)
def test_numbers_change_only_with_a_version(name):
    found, fixed = measure(name), json.loads(FILE.read_bytes())[name]
    assert found["versions"] == fixed["versions"], __doc__
    advice = "A method's results have changed, so raise its version. See docs/runs.md."
    for number in ("losses", "f1", "confidence"):
        assert found[number] == pytest.approx(fixed[number], rel=2e-3), advice


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        home = Path.cwd()
        os.environ["MRC_CACHE"] = scratch
        os.chdir(scratch)
        lines = [f"{json.dumps(name)}: {json.dumps(measure(name))}" for name in RUNS]
        os.chdir(home)
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
