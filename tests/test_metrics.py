import gzip
import json
from itertools import combinations
from pathlib import PurePosixPath
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrclib.data.benchmarks import BENCHMARKS
from mrclib.data.files import read
from mrclib.errors import BadInput
from mrclib.metrics import METRICS, score, score_answer


@pytest.mark.parametrize(
    ("references", "prediction", "squad2", "cmrc", "cail"),
    [
        (["长江大桥"], "大桥长江", (0, 0), (0, 1 / 2), (0, 1)),
        (["1987年"], "1986年", (0, 0), (0, 1 / 2), (0, 4 / 5)),
        (["4.9米"], "49米", (1, 1), (0, 1 / 2), (1, 1)),
        (["北坡"], "北坡。", (0, 0), (1, 1), (1, 1)),
        (["北坡"], "北坡,", (1, 1), (0, 4 / 5), (1, 1)),
        (["The Mill"], "mill", (1, 1), (0, 2 / 3), (0, 8 / 11)),
        (["北坡", "北坡上", "山顶"], "北坡", (1, 1), (1, 1), (2 / 3, 14 / 15)),
        ([], "", (1, 1), (1, 0), (1, 1)),
        ([], "mill", (0, 0), (0, 0), (0, 0)),
        (["", "mill"], "", (0, 0), (1, 0), (1 / 2, 1 / 2)),
        (["河" * 300], "河" * 299, (0, 0), (0, 598 / 599), (0, 598 / 599)),
    ],
)
def test_small_cases(references, prediction, squad2, cmrc, cail):
    for metric, expected in {"squad2": squad2, "cmrc": cmrc, "cail": cail}.items():
        assert score_answer(metric, prediction, references) == pytest.approx(expected), metric


texts = st.text("ab1北京 .。", max_size=8)


@given(st.sampled_from(list(METRICS)), texts, texts)
def test_scores_are_symmetric_and_bounded(metric, one, other):
    em, f1 = score_answer(metric, one, [other])
    assert (em, f1) == score_answer(metric, other, [one])
    assert em in (0, 1) and 0 <= f1 <= 1


@given(texts, st.lists(texts, min_size=2, max_size=4))
def test_cail_is_the_mean_over_leaving_each_reference_out(prediction, references):
    alone = [score_answer("cail", prediction, [reference])[1] for reference in references]
    expected = fmean(map(max, combinations(alone, len(alone) - 1)))
    assert score_answer("cail", prediction, references)[1] == pytest.approx(expected)


def gold(**answers):
    return read(
        [{"id": k, "question": "?", "context": "old mill", "answer": v} for k, v in answers.items()]
    )


def test_a_missing_prediction_scores_zero_even_when_unanswerable(caplog):
    examples = gold(a="old mill", b="", c="", d="mill")
    totals = score(examples, {"a": "mill", "b": "", "d": "mill"}, "squad2")
    assert totals == pytest.approx(
        {"em": 50, "f1": 200 / 3, "questions": 4, "missing": 1}
        | {"answerable_em": 50, "answerable_f1": 250 / 3, "answerable_questions": 2}
        | {"unanswerable_em": 50, "unanswerable_f1": 50, "unanswerable_questions": 2}
    )
    assert "1 (c)" in caplog.text


def test_groups():
    groups = {"a": "civil", "b": "criminal"}
    totals = score(gold(a="YES", b="NO"), {"a": "YES", "b": "YES"}, "cail", groups)
    assert (totals["f1"], totals["civil_f1"], totals["criminal_f1"]) == (50, 100, 0)


@pytest.mark.parametrize(
    ("examples", "metric", "message"),
    [
        (read([{"id": "a", "question": "?", "context": "x"}]), "cail", r"Unlabelled.*\(a\)"),
        ([], "cail", "no questions"),
        (gold(a="mill"), "bleu", "squad2, cmrc, cail"),
    ],
)
def test_what_cannot_be_scored(examples, metric, message):
    with pytest.raises(BadInput, match=message):
        score(examples, {}, metric)


def test_evaluate_wrappers(tmp_path):
    from mrclib.metrics.wrappers import Cail, Cmrc, Squad2

    inputs = {"predictions": ["大桥长江", ""], "references": [["长江大桥"], []]}
    for wrapper, f1 in {Squad2: 50, Cmrc: 25, Cail: 100}.items():
        assert wrapper(cache_dir=str(tmp_path)).compute(**inputs) == {"em": 50, "f1": f1}


@pytest.mark.parametrize("name", list(BENCHMARKS))
def test_every_dev_question_scores_as_in_the_official_script(
    name, benchmark_folder, scoring_folder
):
    benchmark = BENCHMARKS[name]
    path = benchmark_folder / name / PurePosixPath(benchmark.files["dev"].path).name
    references = {e["id"]: [answer["text"] for answer in e["answers"]] for e in read(path)}
    with gzip.open(scoring_folder / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    assert len(rows) == len(references)
    for row in rows:
        em, f1 = score_answer(benchmark.metric, row["prediction"], references[row["id"]])
        assert max(abs(em - row["em"]), abs(f1 - row["f1"])) < 1e-6, row["id"]
