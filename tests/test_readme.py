import re
from pathlib import Path

import pytest

from mrclib import Study, profiles
from mrclib.study import summaries

README = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
LINES = re.findall(r"^\| (paper|laptop) \| (.+?) \| (.+?) \| (.+) \|$", README, re.MULTILINE)
DATA = {"CMRC": "cmrc2018", "DRCD": "drcd", "CAIL": "cail2019", "SQuAD 2.0": "squad2"}
BOTH = {"layers": "attention,bigru"}
SYSTEMS = {
    "encoder alone": {},
    "attention + BiGRU": BOTH,
    "attention + BiGRU + FGM": BOTH | {"adversarial": "fgm"},
    "attention + BiGRU + PGD": BOTH | {"adversarial": "pgd"},
    "QANet": {"model": "qanet"},
    "fusion": {},
    "three losses": {"head": "three_losses"},
    "pipeline": {"model": "pipeline"},
    "NeurQuRI": {"head": "neurquri"},
    "fusion + cheap self-training": profiles.CHEAP,
    "always empty": {"always": "empty"},
}


def figures(profile, data, system):
    study = Study(train="never", results="nowhere")
    study = study.at_full_scale() if profile == "paper" else study
    row = summaries.compare(study.grid({system: SYSTEMS[system]}, DATA[data])).iloc[0]
    return f"{len(row.seeds.split()) or ''} | {row.em:.1f} | {row.f1:.1f}"


def test_every_line_of_results_is_checked():
    assert 0 < len(LINES) == len(re.findall(r"\| \d+\.\d \|$", README, re.MULTILINE))


@pytest.mark.parametrize("line", LINES, ids=lambda line: " ".join(line[:3]))
def test_the_readme_s_figures_are_the_stored_runs(line):
    assert line[3] == figures(*line[:3])
