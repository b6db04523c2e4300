"""Plots of self-training's answers to its pool, against the hidden labels."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from mrclib.study.plots.canvas import BESIDE, legend, nth_marker, plot
from mrclib.study.summaries import KINDS


@plot("em", (5, 3.8))
def reliability(data: pd.DataFrame, ax: Axes) -> None:
    """Columns: kind, confidence, em. A point is a bin of one kind with at least five answers."""
    ax.plot([0, 1], [0, 1], color="grey", linewidth=0.8, linestyle=":", label="honest confidence")
    for i, kind in enumerate(KINDS):  # In the order, and so the colours, of `drift`.
        rows = data[data.kind == kind]
        bins = rows.groupby(np.minimum(rows.confidence * 5 // 1, 4))[["confidence", "em"]]
        points = bins.mean()[bins.size() >= 5]
        if len(points):
            ax.plot(points.confidence, points.em, f"C{i}-", marker=nth_marker(i), label=kind)
    ax.set(xlabel="confidence", ylabel="share exactly right", xlim=(0, 1), ylim=(0, 1.02))
    legend(ax)


@plot("em")
def threshold(data: pd.DataFrame, ax: Axes) -> None:
    """Columns: confidence, em. What a threshold keeps, and how much of that is right."""
    cuts = np.linspace(0, 0.99, 100)
    kept = [data.em[data.confidence >= cut] for cut in cuts]
    ax.plot(cuts, [len(each) / len(data) for each in kept], label="share of the pool kept")
    right = [each.mean() if len(each) >= 10 else np.nan for each in kept]
    ax.plot(cuts, right, linestyle="--", label="share of those exactly right")
    ax.set(xlabel="threshold", xlim=(0, 1), ylim=(0, 1.02))
    ax.legend()


@plot("share", (7.5, 2.6))
def drift(data: pd.DataFrame, ax: Axes) -> None:
    """A table from `summaries.drift`: a bar for each round, in which each kind has a colour."""
    ends = data.groupby("labels").share.cumsum()
    hatched: Any = {"hatch": "////", "fill": False, "linewidth": 0}
    kinds = [
        ax.barh(rows.labels, rows.share, 0.7, ends[rows.index] - rows.share, label=kind)
        for kind, rows in data.groupby("kind", sort=False)
    ]
    ax.barh(data.labels, data.wrong, 0.7, ends - data.wrong, **hatched)
    ax.set(xlabel="% of the pool kept", xlim=(0, 100))
    ax.invert_yaxis()
    ax.grid(False)
    legend(ax, handles=[*kinds, Patch(label="not exactly right", **hatched)], **BESIDE)
