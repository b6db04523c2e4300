from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mrclib import Study, hardware
from mrclib.data import benchmarks
from mrclib.errors import BadInput, Diverged, MrcError
from mrclib.study import (
    csvs,
    estimate,
    figures,
    layout,
    plots,
    records,
    runs,
    statistics,
    store,
    summaries,
    tables,
)
from mrclib.study.prose import in_words

ROWS = {"plain": {}, "with FGM": {"adversarial": "fgm"}}


def grid(**parameters):
    return Study(profile="smoke", **parameters).grid(ROWS, "scimeta")


def test_a_grid_says_what_it_will_train_and_then_reuses_it(caplog):
    assert not any(cell.run for cell in grid(train="never").cells)
    assert "Not run: 4 runs" in caplog.text
    trained = grid()
    assert "Training 4 runs" in caplog.text
    assert [c.run.record for c in grid().cells] == [c.run.record for c in trained.cells]
    assert "Reusing stored runs for 4 of 4" in caplog.text
    [again] = grid(train="all", rows="plain", seeds=0).cells
    assert again.run.record.finished > trained.cells[0].run.record.finished


def test_rows_and_seeds_narrow_a_grid():
    cells = grid(train="never", rows="with FGM", seeds="3,4", epsilon=0.5).cells
    assert [(c.row, c.config.seed, c.config.epsilon) for c in cells] == [
        ("with FGM", 3, 0.5),
        ("with FGM", 4, 0.5),
    ]
    with pytest.raises(BadInput, match="Did you mean 'with FGM'"):
        grid(rows="with FMG")
    with pytest.raises(BadInput, match="English"):
        Study(data="drcd", rows="English").grids({"squad2": {"English": {}}, "drcd": ROWS})


@pytest.mark.parametrize(
    ("given", "train"),
    [
        ({}, "all"),
        ({"seeds": 0}, "all"),
        ({"seeds": 1}, "never"),
        ({"rows": "BiGRU"}, "never"),
        ({"data": "drcd"}, "never"),
        ({"profile": "smoke"}, "never"),
        ({"profile": "paper"}, "never"),
    ],
)
def test_the_long_run_trains_only_with_the_whole_laptop_study(given, train):
    once = Study(train="all", **given).for_one_long_run()
    assert (once.profile, once.seeds, once.train) == ("laptop", [0], train)


def test_the_long_run_s_failure_fails_its_notebook(monkeypatch):
    monkeypatch.setattr(runs, "run_since", lambda *arguments: 1 / 0)
    study = Study(train="all")
    study.for_one_long_run().grid({"long": {}}, "scimeta")
    with pytest.raises(MrcError, match="long, seed 0"):
        study.finish()


def test_auto_does_not_start_hours_of_training(caplog, monkeypatch):
    monkeypatch.setattr(estimate, "matmul_rate", lambda precision: 1e12)
    [cell] = Study(profile="paper", train="auto", seeds=7).grid({"plain": {}}, "drcd").cells
    assert (cell.run, cell.status) == (None, "not run")
    assert "hours on this machine" in caplog.text


@pytest.mark.parametrize("train", ["auto", "missing"])
def test_data_that_cannot_be_had_is_not_run(monkeypatch, train):
    def offline(*_):
        raise OSError

    monkeypatch.delenv("MRC_DATA", raising=False)
    monkeypatch.setattr(benchmarks, "_download", offline)
    study = Study(profile="smoke", train=train, split="held")
    table = summaries.compare(study.grid(ROWS, "drcd"))
    assert set(table.status) == {"not run: data or encoder unavailable"}
    assert bool(study.failures) == (train == "missing")


def test_a_failed_run_is_named_and_does_not_stop_the_grid(monkeypatch):
    def train(reader, *rest, real=runs.train):
        if (reader.config.seed, reader.config.adversarial) == (0, "none"):
            raise Diverged("it blew up")
        return real(reader, *rest)

    monkeypatch.setattr(runs, "train", train)
    study = Study(profile="smoke")
    table = summaries.compare(study.grid(ROWS, "scimeta"), "plain")
    assert list(table.seeds) == ["1", "0 1"]
    assert "seed 0 failed: Diverged" in study.table("t", table).markdown()
    with pytest.raises(MrcError, match="plain, seed 0: it blew up"):
        study.finish()


def test_a_table_holds_the_stored_scores_and_their_difference():
    found = grid()
    table = summaries.compare(found, "plain").set_index("row")
    means = {
        row: np.mean([r.scores["f1"] for r in found.runs("scimeta", row).values()]) for row in ROWS
    }
    assert table.f1.to_dict() == pytest.approx(means)
    assert table.gain["with FGM"] == pytest.approx(means["with FGM"] - means["plain"], abs=1e-3)
    assert set(table.encoder) == {"tiny"}


def test_runs_trained_again_stand_beside_the_shipped_ones(monkeypatch):
    theirs = summaries.compare(grid(results="theirs"), "plain")
    monkeypatch.setattr(store, "shipped", lambda name: Path("theirs").resolve())
    assert "shipped_f1" not in summaries.compare(grid(), "plain")

    def wrong(*given, real=records.marked):
        return real(*given).assign(em=0.0, f1=0.0)

    monkeypatch.setattr(records, "marked", wrong)
    ours = summaries.compare(grid(train="all"), "plain")
    assert list(ours.f1) == [0, 0] != list(theirs.f1)
    assert list(ours.shipped_f1) == pytest.approx(list(theirs.f1))
    assert ours.shipped_gain[1] == pytest.approx(theirs.gain[1], abs=1e-3)
    assert "shipped EM / F1" in tables.Shown(ours, "").markdown()
    assert "shipped" in plots.gains(ours).axes[0].get_legend_handles_labels()[1]


def test_each_data_set_is_laid_out_with_its_own_notes():
    paper = pd.DataFrame({"data": "drcd", "row": list(ROWS), "em": [1.0, 2], "f1": [3.25, 5]})
    found = Study(profile="smoke").grid(ROWS, ["drcd", "scimeta"])
    found = found.where(lambda cell: cell.config.seed or cell.row == "plain")
    drcd, scimeta = layout.parts(summaries.compare(found, "plain", paper))
    assert (drcd.title, scimeta.title) == ("DRCD", "scimeta")
    assert drcd.table[["paper EM / F1", "paper gain", "seeds"]].values.tolist() == [
        ["1.00 / 3.25", "", "2"],
        ["2.00 / 5.00", "+1.8", "1 (1)"],
    ]
    assert drcd.table[layout.GAIN][1].endswith("]*") and layout.FEW_SEEDS[1] in drcd.notes
    assert "paper gain" not in scimeta.table and "Encoder: tiny." in scimeta.notes


@pytest.mark.skipif(hardware.device().type != "cpu", reason="describes a CPU")
def test_cpus_without_bf16_are_told_apart_by_their_vectors(monkeypatch):
    names = set()
    for vectors in ("AVX2", "AVX512"):
        monkeypatch.setattr("torch.backends.cpu.get_cpu_capability", lambda found=vectors: found)
        names.add(hardware.describe("fp32"))
    assert len(names) == 2


def test_minutes_from_different_hardware_are_not_mixed(monkeypatch):
    def trained(machine, seed, **rows):
        monkeypatch.setattr(hardware, "describe", lambda precision: machine)
        return Study(profile="smoke", seeds=seed).grid(rows, "scimeta")

    longer, longest = {"prolong": 2}, {"prolong": 3}
    found = trained("a laptop", 0, plain={}, empty={"always": "empty"}, longest=longest)
    found += trained("a server", 1, plain={}, longer=longer, fgm=ROWS["with FGM"])
    table = summaries.compare(found)
    on_the_server = found.runs("scimeta", "plain")[1].record.seconds["training"]
    assert (table.seeds[0], table.minutes[0]) == ("0 1", pytest.approx(on_the_server / 60))

    [part] = layout.parts(table)
    assert list(part.table.row[part.table.minutes.str.endswith("†")]) == ["longest"]
    assert "Minutes of training on: a server." in part.notes
    assert "† Not comparable, as it was timed on: a laptop." in part.notes
    csvs.write(Path("saved.csv"), table)
    drawn = plots.cost(pd.read_csv("saved.csv")).axes[0].get_legend_handles_labels()[1]
    assert drawn == ["plain", "longer", "fgm"]


def test_a_run_that_shared_its_card_is_scored_but_not_timed(monkeypatch):
    with monkeypatch.context() as card:
        card.setattr(hardware, "device", lambda: torch.device("cuda"))
        card.setattr(torch.cuda, "get_device_name", lambda device: "a card")
        card.delenv("CUDA_MPS_PIPE_DIRECTORY", raising=False)
        alone = hardware.describe("fp32")
        card.setenv("CUDA_MPS_PIPE_DIRECTORY", "pipes")
        shared = hardware.describe("fp32")
    lines = []
    for seed, machine in enumerate((alone, shared)):
        monkeypatch.setattr(hardware, "describe", lambda precision, machine=machine: machine)
        lines.append(summaries.compare(Study(profile="smoke", seeds=seed).grid({"a": {}}, "drcd")))
    table = pd.concat(lines)
    assert list(table.minutes.notna()) == [True, False]
    assert table[["f1", "labelled"]].notna().all(axis=None)


@pytest.mark.parametrize(
    ("low", "high", "seeds", "findings"),
    [
        (0.1, 2, 3, ["beat **b**"]),
        (-1, 2, 3, ["could not be told apart from **b**"]),
        (-2, -0.1, 3, ["lost to **b**", "had an interval that leaves out the paper's gain"]),
        (5, 6, 2, ["had too few seeds to judge"]),
    ],
)
def test_a_table_in_words(low, high, seeds, findings):
    line = {"data": "drcd", "row": "<a>", "against": "b", "paper_gain": 1, "paired_seeds": seeds}
    table = pd.DataFrame([line | {"gain": (low + high) / 2, "gain_low": low, "gain_high": high}])
    for profile, said in (("paper", findings), ("laptop", findings[:1])):
        paragraphs = in_words(table.assign(profile=profile)).data.split("\n\n")
        assert paragraphs[1:] == [f"- **&lt;a&gt;** {each}." for each in said]
    several = pd.concat(table.assign(profile="laptop", row=name) for name in "xyz")
    assert in_words(several).data.endswith(f"- **x**, **y** and **z** {findings[0]}.")


def test_trials_in_words():
    line = {"data": "drcd", "against": "b", "paired_seeds": 3, "profile": "laptop", "gain": 2}
    lows = {"x": [-1, 1, -1], "y": [-1, 1, -1], "z": [1, 1, 1]}
    table = pd.DataFrame(
        line | {"row": row, "trial": trial, "gain_low": low, "gain_high": 5}
        for row in lows
        for trial, low in zip(("distractor", "attack 0.3", "scimeta"), lows[row], strict=True)
    )
    assert in_words(table).data.split("\n\n")[1:] == [
        "- **x** and **y** could not be told apart from **b** in 2 of the 3 trials.",
        "- **x** and **y** beat **b** in **attack 0.3**.",
        "- **z** beat **b** in every trial.",
    ]


def test_a_plot_names_the_one_data_set_that_has_run():
    found = Study(profile="smoke", seeds=0).grid(ROWS, "drcd")
    found += Study(profile="smoke", train="never").grid(ROWS, "squad2")
    label = plots.gains(summaries.compare(found, "plain")).axes[0].get_xlabel()
    assert label == "gain in F1 over plain on DRCD"


def test_a_fixed_answer_counts_no_seeds():
    found = Study(profile="smoke").grid({"plain": {}, "empty": {"always": "empty"}}, "scimeta")
    assert list(summaries.f1_by_kind(summaries.answers(found)).seeds) == [2, ""]


def test_answers_are_banded_by_their_length_and_those_without_a_span_are_in_no_band():
    places = pd.DataFrame({"start": [5, 5, 0, None], "end": [15, 6, 31, None]}, dtype="Int64")
    table = summaries.by_length(places.assign(em=[1, 0, 0, 1], f1=[1, 0.5, 0.25, 1]))
    assert table.to_numpy().tolist() == [["1 to 10", 50, 50, 75], ["over 30", 25, 0, 25]]


def test_drift_sets_what_was_kept_beside_the_hidden_labels():
    answers = [
        ("loop", 1, "span", "span", True, 1),
        ("loop", 1, "span", "none", False, 0),
        ("loop", 2, "span", "none", True, 0),
        ("loop", 2, "span", "none", True, 0),
        ("cheap", 1, "span", "span", True, 1),
        ("cheap", 1, "span", "span", True, 0),
    ]
    pool = pd.DataFrame(answers, columns=["row", "round", "gold", "kind", "kept", "em"])
    table = summaries.drift(pool)
    assert table[table.share > 0].values.tolist() == [
        ["hidden labels", "span", 100, 0],
        ["loop, round 1", "span", 50, 0],
        ["loop, round 2", "none", 100, 100],
        ["cheap, round 1", "span", 100, 50],
    ]
    unlabelled = summaries.drift(pool.assign(gold=np.nan, em=np.nan))
    assert list(unlabelled.share[unlabelled.share > 0]) == [50, 100, 100]
    assert plots.drift(unlabelled).axes[0].get_xlabel() == "% of the pool kept"
    assert plots.drift(summaries.drift(pool[:0])).axes[0].texts[0].get_text() == "not run"


def test_a_row_whose_baseline_has_not_run_says_so():
    found = Study(profile="smoke", seeds=0).grid({"plain": {}}, "drcd")
    found += Study(profile="smoke", train="never").grid({"longer": {"prolong": 3}}, "drcd")
    [part] = layout.parts(summaries.compare(found, {"plain": "longer", "longer": "plain"}))
    assert list(part.table[layout.GAIN]) == [layout.UNPAIRED, ""]
    assert "Gains are over: longer." in part.notes


def test_a_trial_s_gain_is_a_smaller_fall():
    lines = pd.DataFrame({"id": ["a", "b"], "passage": ["p", "q"]})
    steady, high = lines.assign(clean=0.6, f1=0.5), lines.assign(clean=0.9, f1=0.6)
    assert summaries.gain({0: steady}, {0: high}).mean == pytest.approx(20)
    elsewhere = ({0: each.assign(clean=np.nan)} for each in (steady, high))
    assert summaries.gain(*elsewhere).mean == pytest.approx(-10)


def test_a_set_with_no_trials_is_still_listed():
    rows = {"plain": {"stress": 8}}
    found = Study(profile="smoke", seeds=0).grid(rows, "drcd")
    found += Study(profile="smoke", train="never").grid(rows, "squad2")
    table = summaries.robustness(found)
    brief = summaries.by_trial(table)
    assert list(brief.plain[brief.data == "squad2"]) == ["not run", "0"]


def simulate(rng, gain, seeds=3):
    """Two systems whose gap varies by passage, by seed and by question."""
    passage = np.repeat(np.arange(60), 4)
    by_passage = rng.normal(0, 0.1, 60)[passage]

    def run(shift):
        scores = shift + rng.normal(0, 0.01) + rng.normal(0, 0.2, 240)
        return pd.DataFrame({"id": range(240), "passage": passage, "f1": scores})

    return statistics.paired(
        *([run(s) for _ in range(seeds)] for s in (gain / 100 + by_passage, 0))
    )


def test_intervals_cover_and_a_detectable_gain_is_detected():
    rng = np.random.default_rng(0)
    equal = [simulate(rng, 0) for _ in range(200)]
    assert np.mean([each.low <= 0 <= each.high for each in equal]) >= 0.95
    size = np.mean([each.detectable for each in equal])
    assert 0.7 <= np.mean([simulate(rng, size).low > 0 for _ in range(100)]) <= 0.95


def test_runs_on_different_questions_are_not_compared():
    one = pd.DataFrame({"id": ["a", "b"], "passage": ["p", "q"], "f1": [0.0, 1.0]})
    with pytest.raises(ValueError, match="same questions"):
        statistics.paired([one], [one.assign(id=["a", "c"])])


@given(text=st.text("=+-@'a数,\" ", min_size=1, max_size=6))
def test_a_csv_cell_is_never_a_formula_and_reads_back(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    csvs.write(path, pd.DataFrame({"text": [text, "word"], "number": [-1.5, 2]}))
    assert not pd.read_csv(path, encoding="utf-8-sig").text[0].startswith(tuple("=+-@"))
    assert csvs.read(path).to_dict("list") == {"text": [text, "word"], "number": [-1.5, 2]}


def test_text_stays_text_in_markdown_and_latex():
    shown = tables.Shown(pd.DataFrame({"a_b": ["<i>|50% \\x"]}), "R&D")
    assert r"&lt;i&gt;\|50% \\x" in shown.markdown()
    for escaped in (r"a\_b", r"50\% \textbackslash{}x", r"R\&D"):
        assert escaped in shown.latex()


@pytest.mark.filterwarnings("error")  # matplotlib warns of every glyph that it lacks.
def test_a_figure_draws_chinese_and_saves_its_data():
    vector = pd.DataFrame({"title": "何时 $x^$", "candidate": list("无数据们是否"), "start": 0.1})
    figures.save(Path("figures/one"), plots.fused_vector, vector.assign(end=0.2))
    assert {path.suffix for path in Path("figures").iterdir()} == {".png", ".pdf", ".csv"}


@pytest.mark.parametrize("count", [2, 3, 6])
def test_a_plot_of_many_rows_keeps_its_words_on_the_page(count):
    line = {"gain": 0, "gain_low": -1, "gain_high": 1, "against": "attention + BiGRU"}
    trials = pd.DataFrame(
        line | {"row": f"attention + BiGRU for {i}x steps", "trial": trial, "paired_seeds": 1 + i}
        for i in range(count)
        for trial in ("distractor", "attack 0.1", "scimeta, fine-tuned")
    )
    with plt.style.context(figures.STYLE):
        figure = plots.trial_gains(trials)
        figure.draw_without_rendering()
    assert all(figure.bbox_inches.contains(*each) for each in figure.get_tightbbox().corners())


def test_a_plot_uses_the_given_axes_and_the_user_s_style():
    with plt.rc_context({"lines.linewidth": 7}):
        figure, (left, right) = plt.subplots(1, 2)
        assert plots.loss_curve(pd.DataFrame({"step": [1, 2], "loss": [3, 2]}), right) is figure
    assert (len(left.lines), right.lines[0].get_linewidth()) == (0, 7)
