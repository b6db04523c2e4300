"""The study's plots. Each takes a DataFrame and an optional `ax`, and returns the figure.

They set no style, so yours applies. `figures.STYLE` is the one that the shipped figures use.
"""

from mrclib.study.plots.mechanisms import (
    attention_map,
    confidences,
    fused_vector,
    intervals,
    loss_along,
    loss_curve,
    pretraining,
    windows,
)
from mrclib.study.plots.pool import drift, reliability, threshold
from mrclib.study.plots.results import (
    attack_curve,
    confusion,
    cost,
    epsilon_sweep,
    gains,
    labelled_curve,
    trial_gains,
    verdicts,
)

__all__ = [
    "attack_curve",
    "attention_map",
    "confidences",
    "confusion",
    "cost",
    "drift",
    "epsilon_sweep",
    "fused_vector",
    "gains",
    "intervals",
    "labelled_curve",
    "loss_along",
    "loss_curve",
    "pretraining",
    "reliability",
    "threshold",
    "trial_gains",
    "verdicts",
    "windows",
]
