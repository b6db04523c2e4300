import numpy as np
import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from mrclib.data.windows import NO, NONE, YES, Window
from mrclib.decoding import Evidence

ALL = {"span", "yes", "no", "none"}
CONFIG = tiny.config(length_penalty=0)


def gather(tokens, *windows):
    """Each window is its first token, and {place: score} over [none, 6 tokens, yes, no]."""
    evidence = Evidence(tokens)
    for begin, raised in windows:
        scores = np.zeros((9, 2))
        for place, score in raised.items():
            scores[place] = score
        evidence.add(Window(None, None, begin, begin + 6), 1, scores)
    return evidence


@given(st.integers(0, 10**6), st.integers(0, 9), st.floats(0, 1), st.floats(-3, 3))
def test_one_window_is_equation_2(seed, tokens, penalty, bias):
    scores = 3 * np.random.default_rng(seed).standard_normal((tokens + 3, 2))
    every = {
        ("span", first, last): scores[1 + first, 0] + scores[1 + last, 1] - penalty * (last - first)
        for first in range(tokens)
        for last in range(first, tokens)
    }
    every |= {("yes", YES, YES): scores[YES].sum(), ("no", NO, NO): scores[NO].sum()}
    every["none", NONE, NONE] = scores[NONE].sum() + bias
    chances = dict(zip(every, softmax(list(every.values())), strict=True))
    evidence = Evidence(tokens)
    evidence.add(Window(None, None, 0, tokens), 1, scores)
    found = evidence.best(ALL, CONFIG.but(length_penalty=penalty, null_bias=bias), top_k=5)
    assert [each[:3] for each in found] == sorted(every, key=every.get, reverse=True)[:5]
    assert [each.confidence for each in found] == pytest.approx([chances[c[:3]] for c in found])


def test_a_window_without_the_answer_does_not_outvote_the_one_with_it():
    [best] = gather(12, (0, {NONE: 50}), (6, {3: 4})).best(ALL, CONFIG)
    assert best[:3] == ("span", 8, 8)


def test_no_answer_wins_when_it_wins_in_every_window():
    assert gather(12, (0, {NONE: 3}), (6, {NONE: 5, 2: 4})).best(ALL, CONFIG)[0].kind == "none"


@pytest.mark.parametrize(("place", "kind"), [(YES, "yes"), (NO, "no")])
def test_yes_and_no_compete_with_spans_of_other_windows(place, kind):
    evidence = gather(12, (0, {2: 4}), (6, {place: 6}))
    assert evidence.best(ALL, CONFIG)[0].kind == kind
    assert evidence.best({"span", "none"}, CONFIG)[0].kind == "span"


def test_overlapping_windows_do_not_split_an_answer_s_confidence():
    [best] = gather(9, (0, {5: 9}), (3, {2: 9})).best(ALL, CONFIG)
    assert best[:3] == ("span", 4, 4)
    assert best.confidence > 0.99


def test_two_sure_windows_that_disagree_are_not_sure_together():
    assert gather(12, (0, {2: 9}), (6, {2: 9})).best(ALL, CONFIG)[0].confidence < 0.5


def test_a_reader_of_spans_alone_is_unsure_where_it_would_rather_not_answer():
    [best] = gather(6, (0, {NONE: 9, 2: 5})).best({"span"}, CONFIG)
    assert best.kind == "span"
    assert best.confidence < 0.01


def test_the_literal_confidence_adds_the_two_probabilities():
    [best] = gather(6, (0, {2: np.log(8)})).best(ALL, CONFIG.but(confidence="sum"))
    assert best.confidence == pytest.approx(0.5 + 0.5)
