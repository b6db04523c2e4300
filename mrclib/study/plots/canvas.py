"""What every plot shares: its axes, markers and legend."""

import functools
from collections.abc import Callable
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mrclib.study.figures import text_style

ABOVE: dict[str, Any] = {"ncols": 4, "loc": "lower left", "bbox_to_anchor": (0, 1)}
BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
LEGEND_LINE = 60  # The characters that fit side by side above a plot.
MARKERS = "os^Dv<>PX*"
OURS = "mrclib"  # Labels a figure that was made here, and so may be resized.


def _new_axes(size: tuple[float, float] | None) -> Axes:
    figure, ax = plt.subplots(figsize=size)
    figure.set_label(OURS)
    return ax


def plot(
    needs: str, size: tuple[float, float] | None = None
) -> Callable[[Callable[[pd.DataFrame, Axes], None]], Callable[..., Figure]]:
    """Make a plot function from one that draws. With no value of `needs` it says "not run"."""

    def wrap(draw: Callable[[pd.DataFrame, Axes], None]) -> Callable[..., Figure]:
        @functools.wraps(draw)
        def function(data: pd.DataFrame, ax: Axes | None = None) -> Figure:
            ran = needs in data and data[needs].notna().any()
            ax = ax or _new_axes(size if ran else (3, 0.6))
            if ran:
                draw(data, ax)
            else:
                ax.text(0.5, 0.5, "not run", ha="center", va="center", transform=ax.transAxes)
                ax.set_axis_off()
            figure: Any = ax.get_figure(root=True)
            return figure

        return function

    return wrap


def nth_marker(number: int) -> str:
    return MARKERS[number % len(MARKERS)]


def legend(ax: Axes, **options: Any) -> None:
    for text in ax.legend(**options).get_texts():
        text.set(**text_style())


def ladder(ax: Axes, names: list[str], inches_each: float) -> None:
    """Name the lines of a plot of gains, from the top down."""
    labels = ax.get_legend_handles_labels()[1]
    stacked = len("".join(labels)) > LEGEND_LINE
    if ax.figure.get_label() == OURS:
        figure: Any = ax.figure
        figure.set_figheight(1.1 + inches_each * len(names) + 0.2 * len(labels) * stacked)
    ax.set_yticks(range(len(names)), names, **text_style())
    ax.axvline(0, color="grey", linewidth=0.8)
    ax.set(xlabel="gain in F1", ylim=(len(names) - 0.5, -0.5))
    legend(ax, ncols=1 if stacked else 3, loc="lower right", bbox_to_anchor=(1, 1))
