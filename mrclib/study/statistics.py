"""How large a difference is, and how far it could be luck."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

RESAMPLES = 1000
# An effect this many half-widths large is found four times in five.
POWER = (stats.norm.ppf(0.975) + stats.norm.ppf(0.8)) / stats.norm.ppf(0.975)


class Difference(NamedTuple):
    """In points. With one seed, the interval covers the choice of passages alone."""

    mean: float
    low: float
    high: float
    detectable: float
    seeds: int


def paired(
    system: Sequence[pd.DataFrame], baseline: Sequence[pd.DataFrame], score: str = "f1"
) -> Difference:
    """The mean gain of `system` with a 95% interval. Each side has one frame for each seed, with
    the same questions and the columns `id`, `passage` and `score`.

    Two kinds of luck are added in quadrature. Which passages were scored: they are resampled
    whole, since questions on one passage rise and fall together. Which seeds were drawn: a t
    interval over the seeds' own differences.
    """
    gains = 100 * pd.concat(
        [
            ours.set_index("id")[score] - theirs.set_index("id")[score]
            for ours, theirs in zip(system, baseline, strict=True)
        ],
        axis=1,
    )  # [questions, seeds]
    if gains.isna().any(axis=None):
        raise ValueError("The two systems were not scored on the same questions.")
    passages = gains.mean(axis=1).groupby(system[0].set_index("id")["passage"])
    half = _passage_term(passages.sum().to_numpy(), passages.size().to_numpy())
    seeds = gains.shape[1]
    if seeds > 1:
        half = float(np.hypot(half, stats.t.ppf(0.975, seeds - 1) * stats.sem(gains.mean())))
    mean = float(gains.to_numpy().mean())
    return Difference(mean, mean - half, mean + half, POWER * half, seeds)


def _passage_term(sums: np.ndarray, sizes: np.ndarray) -> float:
    if len(sums) < 2:
        return float("inf")
    resampled = stats.bootstrap(
        (sums, sizes),
        lambda total, count, axis: total.sum(axis) / count.sum(axis),
        paired=True,
        n_resamples=RESAMPLES,
        method="percentile",
        rng=0,
    )
    return float(stats.t.ppf(0.975, len(sums) - 1) * resampled.standard_error)


def equal_systems(count: int, seeds: int = 3, seed_spread: float = 0.005) -> pd.DataFrame:
    """`paired` on simulated systems of equal skill, with 250 passages of four questions each."""
    rng, passage = np.random.default_rng(0), np.repeat(np.arange(250), 4)

    def system(ease: np.ndarray) -> list[pd.DataFrame]:
        liking = rng.normal(0, 0.05, 250)[passage]  # Each system has passages that suit it.
        chances = (ease + liking + rng.normal(0, seed_spread) for _ in range(seeds))
        marks = (each + rng.normal(0, 0.15, len(passage)) for each in chances)
        ids = np.arange(len(passage))
        return [pd.DataFrame({"id": ids, "passage": passage, "f1": each}) for each in marks]

    eases = (rng.normal(0.7, 0.2, len(passage)) for _ in range(count))
    return pd.DataFrame([paired(system(ease), system(ease)) for ease in eases])
