"""Pictures of how a method works, most of them on one example."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from mrclib.study.figures import text_style
from mrclib.study.plots.canvas import ABOVE, ladder, legend, nth_marker, plot


@plot("loss")
def loss_curve(data: pd.DataFrame, ax: Axes) -> None:
    """Columns: step, loss."""
    (line,) = ax.plot(data.step, data.loss, alpha=0.3, label="each batch")
    smooth = data.loss.rolling(10, center=True, min_periods=1).mean()
    ax.plot(data.step, smooth, color=line.get_color(), label="mean of 10 steps")
    ax.set(xlabel="training step", ylabel="loss", ylim=(0, None))
    ax.legend()


@plot("begin", (7, 2.4))
def windows(data: pd.DataFrame, ax: Axes) -> None:
    """Columns: name, begin, end, label. The line named "answer" is drawn across the others."""
    answer, cut = data[data.name == "answer"].iloc[0], data[data.name != "answer"]
    ax.barh(cut.name, cut.end - cut.begin, left=cut.begin, height=0.6, alpha=0.3)
    ax.axvspan(answer.begin, answer.end, color="C1", alpha=0.5, linewidth=0, label="the answer")
    for row in cut.itertuples():
        ax.text(row.begin + 1, row.name, row.label, va="center", fontsize="small")
    ax.invert_yaxis()
    ax.set(xlabel="token of the passage")
    ax.legend(loc="upper right")


@plot("start", (9, 2.3))
def fused_vector(data: pd.DataFrame, ax: Axes) -> None:
    """Columns: title, candidate, start, end. One question's probabilities."""
    place = np.arange(len(data), dtype=float)
    place[0], place[-2], place[-1] = -2, len(data), len(data) + 2  # Apart from the tokens.
    ax.bar(place - 0.2, data.start, 0.4, label="start")
    ax.bar(place + 0.2, data.end, 0.4, label="end")
    _token_ticks(ax, place, data.candidate)
    ax.set_title(data.title.iloc[0], **text_style())
    ax.set(ylabel="probability", ylim=(0, 1.05))
    ax.margins(x=0.01)
    ax.legend(ncols=2, loc="lower right", bbox_to_anchor=(1, 0.97))


def _token_ticks(ax: Axes, places: Any, tokens: Any) -> None:
    ax.set_xticks(places, [str(token) for token in tokens], **text_style())
    for label in ax.get_xticklabels():
        label.set_rotation(90 if len(label.get_text()) > 1 else 0)


@plot("weight", (9, 3.4))
def attention_map(data: pd.DataFrame, ax: Axes) -> None:
    """Columns: from, from_token, to, to_token, weight."""
    image = ax.imshow(data.pivot(index="from", columns="to", values="weight"), aspect="auto")
    rows, columns = (data.groupby(side)[f"{side}_token"].first() for side in ("from", "to"))
    _token_ticks(ax, range(len(columns)), columns)
    ax.set_yticks(range(len(rows)), list(rows), **text_style())
    ax.set(xlabel="passage token", ylabel="question token")
    ax.figure.colorbar(image, ax=ax, label="attention weight", pad=0.01)


@plot("loss")
def loss_along(data: pd.DataFrame, ax: Axes) -> None:
    """Columns: direction, epsilon, loss."""
    for i, (name, line) in enumerate(data.groupby("direction", sort=False)):
        ax.plot(line.epsilon, line.loss, marker=nth_marker(i), label=name)
    ax.set(xlabel="size of the perturbation, ε", ylabel="loss on the example", ylim=(0, None))
    legend(ax, **ABOVE)


@plot("confidence", (7, 2.6))
def confidences(data: pd.DataFrame, ax: Axes) -> None:
    """Columns: question, answer, confidence, right, threshold. One passage's questions."""
    rows = data.reset_index()
    for right, name, colour, hatch in ((True, "right", "C0", ""), (False, "wrong", "C1", "//")):
        if len(some := rows[rows.right == right]):
            ax.barh(some.index, some.confidence, 0.6, color=colour, hatch=hatch, label=name)
    ax.axvline(rows.threshold[0], color="black", linestyle=":", label="threshold")
    ladder(ax, list(rows.question + " " + rows.answer), 0.3)
    ax.set(xlabel="confidence", xlim=(0, 1))


@plot("right")
def pretraining(data: pd.DataFrame, ax: Axes) -> None:
    """Columns: step, text, right, chance."""
    for i, (name, line) in enumerate(data.groupby("text")):
        ax.plot(line.step, line.right, marker=nth_marker(i), label=name)
    ax.axhline(
        data.chance.iloc[0], color="grey", linestyle=":", label="guessing within the shuffle"
    )
    ax.set(xlabel="training step", ylabel="share of tokens put back right", ylim=(0, 1))
    ax.legend(**ABOVE)


@plot("mean", (6.4, 2.6))
def intervals(data: pd.DataFrame, ax: Axes) -> None:
    """Columns: mean, low, high. One comparison on each line."""
    errors = [data["mean"] - data.low, data.high - data["mean"]]
    ax.errorbar(np.arange(1, len(data) + 1), data["mean"], errors, fmt="o")
    ax.axhline(0, color="grey", linewidth=0.8)
    ax.set(xlabel="comparison", ylabel="gain in F1, 95% interval", xticks=[])
