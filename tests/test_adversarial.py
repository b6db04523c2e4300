import copy

import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from mrclib.adversarial import FGM, PGD
from mrclib.training import Learner, objective


@pytest.fixture
def model():
    return tiny.reader().model


@pytest.fixture
def batch():
    return tiny.batch(tiny.reader())


def attack(method, target, **settings):
    return method(tiny.config(**settings)).attack(target, target.gradient(target.zeros()))


def test_fgm_has_norm_epsilon_on_real_tokens_and_raises_the_loss(model, batch):
    target = objective(model, batch)
    delta = attack(FGM, target, epsilon=0.01)
    assert delta.flatten(1).norm(dim=1).tolist() == pytest.approx([0.01] * 4, rel=1e-4)
    assert not delta[~batch.mask].any()
    slope = target.gradient(target.zeros()).flatten(1).norm(dim=1).sum()
    rise = target.loss(delta) - target.loss(None)
    assert rise.item() == pytest.approx(0.01 * slope.item(), rel=0.2)


def test_the_norm_can_be_taken_over_the_batch(model, batch):
    delta = attack(FGM, objective(model, batch), epsilon=0.3, norm="batch")
    assert delta.norm().item() == pytest.approx(0.3, rel=1e-4)


def test_pgd_is_equation_16_and_stays_in_the_ball(model, batch):
    target = objective(model, batch)
    expected = target.zeros()
    for _ in range(3):
        step = target.gradient(expected)
        for i in range(4):
            expected[i] += 0.05 * step[i] / step[i].norm()
            expected[i] *= min(1, 0.05 / expected[i].norm())
    delta = attack(PGD, target, epsilon=0.05)
    assert_close(delta, expected)
    assert delta.flatten(1).norm(dim=1).max() <= 0.05 * (1 + 1e-5)
    assert target.loss(delta) > target.loss(attack(FGM, target, epsilon=0.05))


@given(st.floats(1e-3, 10), st.floats(0, 100), st.integers(0, 99))
def test_projection_moves_only_what_lies_outside(epsilon, size, seed):
    perturber = PGD(tiny.config(epsilon=epsilon))
    delta = size * perturber.unit(torch.randn(2, 3, 4, generator=torch.manual_seed(seed)))
    assert_close(perturber.project(delta), delta * (epsilon / max(size, epsilon)))


@pytest.mark.parametrize("value", [0.0, float("inf"), float("nan")])
def test_a_useless_gradient_gives_no_perturbation(value):
    gradient = torch.ones(2, 3, 4)
    gradient[0] = value
    unit = FGM(tiny.config()).unit(gradient)
    assert not unit[0].any()
    assert unit[1].norm().item() == pytest.approx(1)


@pytest.mark.parametrize("method", [FGM, PGD])
def test_only_the_clean_and_the_final_pass_reach_the_weights(method, model, batch):
    target, before = objective(model, batch), copy.deepcopy(model.state_dict())
    delta = attack(method, target)
    assert all(weight.grad is None for weight in model.parameters())
    ((model.loss(batch) + model.loss(batch, delta)) / 2).backward()
    expected = tiny.gradients(model)
    model.zero_grad()
    assert_close(method(tiny.config()).train(target), model.loss(batch).detach())
    assert_close(tiny.gradients(model), expected)
    assert_close(model.state_dict(), before, atol=0, rtol=0)


def test_an_exception_in_the_attack_leaves_the_weights_alone(model, batch):
    target, before = objective(model, batch), copy.deepcopy(model.state_dict())
    target.gradient = lambda delta: 1 / 0
    with pytest.raises(ZeroDivisionError):
        PGD(tiny.config()).train(target)
    assert_close(model.state_dict(), before, atol=0, rtol=0)


def step_gradients(**settings):
    reader = tiny.reader(**settings)
    Learner(reader.model, reader.cutter(64), reader.config).gradients(tiny.windows(reader, 5))
    return tiny.gradients(reader.model)


@pytest.mark.parametrize("adversarial", ["none", "fgm", "pgd"])
def test_accumulation_gives_the_whole_batch_s_gradient(adversarial):
    whole, parts = (step_gradients(adversarial=adversarial, accumulation=n) for n in (1, 3))
    assert_close(parts, whole, atol=1e-4, rtol=1e-3)


def test_fgm_acts_even_when_the_embeddings_are_frozen():
    frozen = {"freeze_embeddings": True, "freeze_layers": 1}
    plain, fgm = (step_gradients(adversarial=name, **frozen) for name in ("none", "fgm"))
    assert not torch.allclose(plain, fgm, atol=1e-3)
