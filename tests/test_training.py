import numpy as np
import pytest
import tiny
import torch
from torch.testing import assert_close

from mrclib import Answer, Reader, checkpoint, hardware, selftraining, training
from mrclib.checkpoint import Checkpoint
from mrclib.data import scimeta
from mrclib.errors import Diverged
from mrclib.selftraining import pseudo_label, self_train
from mrclib.training import Learner, schedule, train

cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA card")
on_cpu = pytest.mark.skipif(hardware.device().type != "cpu", reason="exact only on a CPU")

FOUR_KINDS = [
    tiny.example("数据覆盖三个站点。", "三个", "覆盖几个站点？", id="a"),
    tiny.example("数据覆盖三个站点。", "YES", "是否有站点？", kind="yes", id="b"),
    tiny.example("数据覆盖三个站点。", "NO", "是否只有一个？", kind="no", id="c"),
    tiny.example("数据覆盖三个站点。", None, "何时发布？", kind="none", id="d"),
]


@pytest.mark.parametrize(
    "settings",
    [
        {"head": "span"},
        {"head": "fusion", "crop": None, "precision": "auto"},
        {"layers": "attention,bigru", "adversarial": "pgd", "epsilon": 0.01, "precision": "auto"},
    ],
    ids=str,
)
def test_a_reader_learns_all_four_kinds(settings):
    reader = Reader.untrained(tiny.config(steps=90, learning_rate=1e-2, **settings), FOUR_KINDS)
    train(reader, FOUR_KINDS)
    assert [answer.text for answer in reader.predict(FOUR_KINDS)] == ["三个", "YES", "NO", ""]


def test_a_reader_that_leans_to_yes_is_made_to_say_no_as_often_as_its_data(tmp_path):
    polar = [each for each in scimeta.examples("train") if each["kind"] in ("yes", "no")][:40]
    reader = tiny.reader(null_bias=-50, window=512)
    reader.kinds = frozenset(["yes", "no"])
    reader.model.head.yes_no.bias.data[0] += 20
    assert {answer.kind for answer in reader.predict(polar)} == {"yes"}
    train(reader, polar, reader.config.but(steps=1, balance_yes_no=True))
    reader.save(tmp_path / "reader")
    said = [answer.kind for answer in Reader.load(tmp_path / "reader").predict(polar)]
    assert said.count("no") == sum(each["kind"] == "no" for each in polar) > 0


def test_the_schedule_rises_then_falls_and_wastes_no_step():
    rates = [schedule(step, 10, 0.2) for step in range(10)]
    assert rates[:3] == pytest.approx([0.5, 1, 8 / 9])
    assert np.diff(rates[1:]) == pytest.approx([-1 / 9] * 8)
    assert schedule(0, 1, 0.1) == 1


class Killed(Exception):
    pass


def kill_at(monkeypatch, count):
    """Stop before the optimizer step number `count`, with a checkpoint after each one so far."""
    calls, step = iter(range(10**6)), Learner.step

    def dying(*arguments):
        if next(calls) == count:
            raise Killed
        return step(*arguments)

    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(Learner, "step", dying)


@on_cpu
def test_resuming_is_exact(tmp_path, monkeypatch, caplog):
    settings = {"dropout": 0.1, "adversarial": "fgm", "layers": "bigru", "accumulation": 2}
    alone, saved = tiny.reader(**settings), Checkpoint(tmp_path / "training.safetensors")
    expected = train(alone, tiny.examples())
    kill_at(monkeypatch, 3)
    with pytest.raises(Killed):
        train(tiny.reader(**settings), tiny.examples(), checkpoint=saved)
    resumed = tiny.reader(**settings)
    history = train(resumed, tiny.examples(), checkpoint=saved)
    assert "after step 3" in caplog.text
    assert (history.losses, history.tokens) == (expected.losses, expected.tokens)
    assert_close(resumed.model.state_dict(), alone.model.state_dict(), atol=0, rtol=0)


def test_a_loss_that_is_not_finite_stops_training():
    reader = tiny.reader()
    torch.nn.init.constant_(reader.model.head.span.weight, float("inf"))
    with pytest.raises(Diverged, match="learning_rate"):
        train(reader, tiny.examples())


@cuda
@pytest.mark.parametrize("dropout", [0.0, 0.1])
def test_a_step_never_waits_for_the_card(dropout):
    settings = {"layers": "attention,bigru", "adversarial": "pgd", "precision": "auto"}
    reader = tiny.reader(dropout=dropout, **settings)
    learner = Learner(reader.model.train(), reader.cutter(64), reader.config)
    for _ in range(2):
        learner.step(tiny.windows(reader), 0.1)
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = learner.step(tiny.windows(reader), 0.1)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


def test_a_pseudo_label_keeps_its_offset_and_needs_the_threshold():
    pool = [tiny.example("三个或三个", kind=None, id=str(i)) for i in range(4)]
    answers = [
        Answer("三个", "span", 3, 5, 0.95),
        Answer("三个", "span", 0, 2, 0.9499),
        Answer("NO", "no", None, None, 0.99),
        Answer("", "none", None, None, 0.99),
    ]
    kept = pseudo_label(pool, answers, 0.95)
    assert [(each["id"], each["kind"]) for each in kept] == [
        ("0", "span"),
        ("2", "no"),
        ("3", "none"),
    ]
    assert tiny.vocabulary().encode(kept)[0].answer == (3, 4)


def spanning_reader(**settings):
    reader = tiny.reader(**{"rounds": 2, "pool": 24} | settings)
    reader.kinds = frozenset(["span"])
    return reader


def rounds_seen(monkeypatch, **settings):
    """What each round of self-training started from and trained on."""
    reader, seen = spanning_reader(**settings), []

    def spy(reader, examples, *rest):
        seen.append(
            (reader.model.head.span.weight.detach().clone(), [each["id"] for each in examples])
        )
        return training.train(reader, examples, *rest)

    monkeypatch.setattr(selftraining, "train", spy)
    self_train(reader, FOUR_KINDS[:1], tiny.examples()[:8], reader.config)
    return seen


def test_algorithm_1_continues_on_pseudo_labels_alone(monkeypatch):
    (first, ids), (second, _) = rounds_seen(monkeypatch)
    assert ids == [each["id"] for each in tiny.examples()[:8]]
    assert not torch.equal(first, second)


def test_the_two_other_readings(monkeypatch):
    (first, ids), (second, _) = rounds_seen(monkeypatch, restart=True, keep_labelled=True)
    assert ids[8:] == ["a"]
    assert torch.equal(first, second)


def test_self_training_stops_when_nothing_passes_the_threshold(monkeypatch):
    assert rounds_seen(monkeypatch, threshold=1.0) == []


def test_self_training_does_not_train_on_no_answer_alone():
    reader = tiny.reader(rounds=3, pool=8, null_bias=100, threshold=0.95)
    [only] = self_train(reader, [], tiny.examples()[:8], reader.config)
    assert {answer.kind for answer in only.labelling.answers} == {"none"}
    assert only.history is None


@on_cpu
def test_self_training_resumes_within_its_round(tmp_path, monkeypatch, caplog):
    alone, killed, resumed = (spanning_reader() for _ in range(3))
    pool = tiny.examples()[:24]
    self_train(alone, [], pool, alone.config)
    kill_at(monkeypatch, 4)
    with pytest.raises(Killed):
        self_train(killed, [], pool, killed.config, tmp_path)
    self_train(resumed, [], pool, resumed.config, tmp_path)
    assert "round 2 after step 1" in caplog.text
    assert_close(resumed.model.state_dict(), alone.model.state_dict(), atol=0, rtol=0)


def test_balanced_thresholds_keep_half_the_pool_in_the_labelled_mix():
    pool = [tiny.example("三个", kind=None, id=str(i)) for i in range(40)]
    answers = [Answer("三个", "span", 0, 2, 0.9 + i / 1000) for i in range(28)]
    answers += [Answer("YES", "yes", None, None, i / 100) for i in range(10)]
    answers += [Answer("", "none", None, None, 0.99)] * 2
    labelled = [FOUR_KINDS[0]] * 3 + [FOUR_KINDS[1]]
    kept = pseudo_label(pool, answers, selftraining.balanced(answers, labelled))
    assert [int(each["id"]) for each in kept] == [*range(13, 28), *range(33, 38)]


def test_rehearsal_mixes_in_labelled_questions(monkeypatch):
    (_, ids), _ = rounds_seen(monkeypatch, rehearse=True, selection="balanced")
    assert len(ids) == 5 and ids[-1] == "a"
