import re
from pathlib import Path

import pytest

from mrclib import Config
from mrclib.study import keys
from mrclib.study.store import Store

BOTH = {"data": "cmrc2018", "layers": "attention,bigru"}
ROWS = {
    "CMRC 2018 | encoder alone": {"data": "cmrc2018"},
    "CMRC 2018 | attention + BiGRU": BOTH,
    "CMRC 2018 | attention + BiGRU + FGM": BOTH | {"adversarial": "fgm"},
    "CMRC 2018 | attention + BiGRU + PGD": BOTH | {"adversarial": "pgd"},
    "DRCD | encoder alone": {"data": "drcd"},
    "CAIL 2019 | fusion": {"data": "cail2019"},
    "CAIL 2019 | fusion + one round of self-training": {"data": "cail2019", "rounds": 1},
}
README = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")


def test_every_line_of_results_is_checked():
    assert re.findall(r"^\| (.+?) \| \d+\.\d \|", README, re.MULTILINE) == list(ROWS)


@pytest.mark.parametrize("row", ROWS)
def test_the_readme_s_figures_are_the_stored_runs(row):
    record = Store("laptop").find(keys.key(Config(**ROWS[row]))).record
    minutes = (record.seconds["training"] + record.seconds.get("labelling", 0)) / 60
    scores = "{em:.1f} | {f1:.1f}".format(**record.scores)
    assert f"| {row} | {scores} | {minutes:.0f} |" in README
