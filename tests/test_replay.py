import pytest
import tiny
import torch
from torch.testing import assert_close

from mrclib import hardware
from mrclib.adversarial import FGM
from mrclib.models import fastpath, replay
from mrclib.training import Learner

card = pytest.mark.skipif(
    not fastpath.has_flash(hardware.device()), reason="no CUDA card of Ampere or newer"
)
FULL = {"layers": "attention,bigru", "head": "fusion", "adversarial": "pgd", "accumulation": 2}
SYSTEMS = {
    "plain": {},
    "full": FULL,
    "three losses": {"head": "three_losses"},
    "NeurQuRI": {"head": "neurquri"},
    "pipeline": {"model": "pipeline"},
}


@pytest.mark.parametrize("tokens", [320, 6 * 70])
def test_filling_changes_neither_the_loss_nor_its_gradients(tokens, monkeypatch):
    monkeypatch.setattr(fastpath, "_by_length", fastpath._padded)
    reader = tiny.reader(layers="attention,bigru", head="fusion")
    batch = reader.cutter(64).batch(tiny.windows(reader, 6))
    batch.labels[0] = batch.ids.shape[1] + 1  # "No", whose place moves with the width.
    filled = replay.filled(batch, 70, tokens)
    assert len(batch.real) < len(filled.real) == filled.bounds[-1] == tokens
    assert filled.bounds.diff().min() >= 0 and filled.bounds.diff().max() <= 70
    found = []
    for each in (batch, filled):
        reader.model.zero_grad()
        loss = reader.model.loss(each.to(hardware.device()))
        loss.backward()
        found.append((loss, tiny.gradients(reader.model)))
    assert_close(*found, atol=1e-3, rtol=1e-3)


@card
@pytest.mark.parametrize("steps", [0, 10**6], ids=["recorded", "compiled"])
@pytest.mark.parametrize("settings", SYSTEMS.values(), ids=SYSTEMS)
def test_a_replay_gives_the_gradients_of_an_ordinary_pass(settings, steps):
    reader = tiny.reader(precision="auto", **settings)
    fast, plain = (
        Learner(reader.model.train(), reader.cutter(64), reader.config, steps) for _ in "ab"
    )
    work = plain.backward.work
    plain.backward = lambda batch, share: work(batch.to(hardware.device()), share)
    for length in (64, 40, 63, 41, 64):
        found = []
        for learner in (fast, plain):
            reader.model.zero_grad()
            loss = learner.gradients(tiny.windows(reader, length=length))
            found.append((loss.item(), tiny.gradients(reader.model)))
        (loss, gradients), (expected_loss, expected) = found
        assert loss == pytest.approx(expected_loss, rel=0.01)
        assert (gradients - expected).norm() < 0.05 * expected.norm()
    assert len(fast.backward.graphs) > 1
    assert not any("forward" in vars(module) for module in reader.model.modules())


@card
def test_a_replay_draws_new_dropout_from_the_seed():
    reader = tiny.reader(precision="auto", dropout=0.3)
    learner = Learner(reader.model.train(), reader.cutter(64), reader.config)
    losses = []
    for seed in (0, 1, 2, 1):
        torch.manual_seed(seed)
        losses.append(learner.gradients(tiny.windows(reader)).item())
    assert losses[1] == pytest.approx(losses[3], abs=1e-4) != losses[2]


@card
def test_a_part_of_one_s_own_is_not_replayed():
    class Own(FGM):
        pass

    reader = tiny.reader()
    ours, own = (
        replay.speed_up(print, reader.model, kind(reader.config), 64, 0) for kind in (FGM, Own)
    )
    assert isinstance(ours, replay.Replay) and not isinstance(own, replay.Replay)


def test_a_loss_that_is_still_held_is_noticed():
    reader = tiny.reader()
    weight = reader.model.head.span.weight
    assert not replay.in_a_live_graph(weight)
    loss = reader.model.loss(tiny.batch(reader))
    assert replay.in_a_live_graph(weight)
    del loss
    assert not replay.in_a_live_graph(weight)
