import json
from pathlib import Path

import nbformat
import pytest

import mrclib
from mrclib import Config, Study
from mrclib.errors import BadInput
from mrclib.study import claims, driver, statistics, summaries
from mrclib.study.claims import Claim
from mrclib.study.statistics import Difference


@pytest.mark.parametrize(
    ("low", "high", "seeds", "paper", "laptop"),
    [
        (0.1, 2, 3, "supported", "seen"),
        (-2, -0.1, 3, "contradicted", "not seen at this scale"),
        (-0.1, 2, 5, "inconclusive", "not seen at this scale"),
        (5, 6, 2, "none: too few seeds", "none: too few seeds"),
    ],
)
def test_the_rule(low, high, seeds, paper, laptop):
    gain = Difference((low + high) / 2, low, high, 1, seeds)
    assert [claims.verdict(gain, profile) for profile in ("paper", "laptop")] == [paper, laptop]


def test_equal_systems_are_rarely_told_apart():
    found = statistics.equal_systems(100, seed_spread=0.02)
    assert ((found.low > 0) | (found.high < 0)).mean() <= 0.08
    assert 0.3 < (found["mean"] > 0).mean() < 0.7


def test_claims_are_judged_from_runs_and_from_outside_predictions():
    study = Study(profile="smoke", seeds="0,1,2", sample=200)
    gold = {
        e["id"]: e["answers"][0]["text"] if e["answers"] else "" for e in mrclib.load("scimeta")
    }
    Path("gold.json").write_text(json.dumps(gold), encoding="utf-8")
    grid = study.grid({"empty": {"always": "empty"}, "yes": {"always": "yes"}}, "scimeta")
    assert len({cell.key for cell in grid.cells}) == 2
    grid += study.predictions("oracle", "gold.json", "scimeta")
    grid += Study(profile="smoke", train="never").grid({"missing": {}}, "scimeta")
    pairs = [
        ("oracle", "empty"),
        ("empty", "oracle"),
        ("missing", "empty"),
        (("oracle", "yes"), ("oracle", "oracle")),
    ]
    table = claims.judge(grid, [Claim("", "scimeta", *pair) for pair in pairs])
    assert list(table.verdict) == ["seen", "not seen at this scale", "not run", "seen"]

    rows = summaries.compare(grid, "empty").set_index("row")
    shares = 100 * grid.cells[0].run.answers.gold.value_counts(normalize=True)
    assert rows.f1[["oracle", "empty"]].tolist() == pytest.approx([100, shares["none"]])
    assert rows.em["yes"] == pytest.approx(shares["yes"])
    assert list(rows.encoder) == ["none", "none", "not ours", "tiny"]
    kinds = summaries.by_kind(summaries.answers(grid.only("oracle"))).set_index("kind")
    assert all(kinds.loc[kind, f"% said {kind}"] == 100 for kind in kinds.index)


def test_predictions_that_miss_a_question_are_refused():
    Path("few.json").write_text('{"other": "x"}', encoding="utf-8")
    with pytest.raises(BadInput, match="no answer to 24 of the 24"):
        Study(profile="smoke").predictions("few", "few.json", "scimeta")


def test_the_controls_take_the_steps_that_they_stand_for():
    config = Config(profile="smoke", data="cmrc2018", pool=24, rounds=2)
    looped, control = mrclib.run(config), mrclib.run(config.but(control=True))
    assert len(control.record.losses) == len(looped.record.losses) > 6
    assert control.record.losses[:6] == looped.record.losses[:6]
    assert control.record.losses[6:] != looped.record.losses[6:]
    assert len(mrclib.run(config.but(rounds=0, prolong=2)).record.losses) == 12


def test_a_method_from_a_cell_retrains_when_edited_and_is_reused_after_a_restart(monkeypatch):
    cells = nbformat.read(driver.choose(["06"])[0], as_version=4).cells
    [method] = [cell.source for cell in cells if "class FreeLB" in cell.source]
    edited = method.replace("self.epsilon / 2", "self.epsilon / 3")
    run = (
        "record = mrclib.run(mrclib.Config(profile='smoke', adversarial='freelb')).record\n"
        "with open('seen', 'a') as file: print(record.key, record.finished, file=file)"
    )
    monkeypatch.setattr(driver, "choose", lambda only: [Path("own.ipynb")])
    for steps in ([method, run, edited, run], [method, run]):  # Each list gets a new kernel.
        codes = ["import mrclib\nfrom mrclib import adversarial", *steps]
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(c) for c in codes])
        notebook.metadata.language_info = {"name": "python"}
        nbformat.write(notebook, "own.ipynb")
        driver.run_notebooks([], {"profile": "smoke"})
    first, changed, again = Path("seen").read_text(encoding="utf-8").splitlines()
    assert first == again and first.split()[0] != changed.split()[0]


def test_a_user_s_file_gets_the_rows_and_claims_of_its_language():
    mrclib.load("scimeta", "dev").to_parquet("mine.parquet")
    systems = {"empty": {"always": "empty"}, "yes": {"always": "yes"}, "English": {}}
    asked = [Claim("a", "squad2", "English", "empty")]
    asked += [Claim("b", data, "yes", "empty") for data in ("cail2019", "drcd")]
    grid = Study(profile="smoke", data="mine.parquet").grids(claims.needed(asked, systems))
    assert claims.judge(grid, asked)[["claim", "data"]].values.tolist() == [["b", "mine.parquet"]]
