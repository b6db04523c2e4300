"""The study's plots. Each takes a DataFrame and an optional `ax`, and returns the figure.

They set no style, so yours applies. `figures.STYLE` is the one that the shipped figures use.
"""

import functools
from collections.abc import Callable
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mrclib.study.figures import text_style

ABOVE: dict[str, Any] = {"ncols": 4, "loc": "lower left", "bbox_to_anchor": (0, 1)}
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


def _legend(ax: Axes, **options: Any) -> None:
    for text in ax.legend(**options).get_texts():
        text.set(**text_style())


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
    for (name, line), marker in zip(data.groupby("direction", sort=False), "os^Dv", strict=False):
        ax.plot(line.epsilon, line.loss, marker=marker, label=name)
    ax.set(xlabel="size of the perturbation, ε", ylabel="loss on the example", ylim=(0, None))
    _legend(ax, **ABOVE)


def _interval(rows: pd.DataFrame) -> str:
    single = rows.paired_seeds == 1
    note = " (one seed)" if single.all() else " (some on one seed)" if single.any() else ""
    return f"95% interval{note}"


def _errors(rows: pd.DataFrame) -> list[pd.Series]:
    return [rows.gain - rows.gain_low, rows.gain_high - rows.gain]


@plot("gain")
def gains(data: pd.DataFrame, ax: Axes) -> None:
    """A table from `summaries.compare`: each row's gain with its interval, and the paper's gain."""
    rows = data[data.gain.notna()]
    place = np.arange(len(rows))
    ax.errorbar(rows.gain, place, xerr=_errors(rows), fmt="o", label=f"ours, {_interval(rows)}")
    if "paper_f1" in data:
        theirs = data.set_index(["data", "row"]).paper_f1
        before = theirs.reindex(list(zip(rows.data, rows.against, strict=True))).to_numpy()
        ax.plot(rows.paper_f1 - before, place, "D", fillstyle="none", label="the paper's")
    names = rows.row + "\nover " + rows.against
    if rows.paired_seeds.nunique() > 1:
        names += rows.paired_seeds.map(lambda n: f" ({n:.0f} seed{'s' * (n > 1)})")
    for name in ("trial", "data"):
        names = rows[name] + ": " + names if name in rows and rows[name].nunique() > 1 else names
    if ax.figure.get_label() == OURS:
        ax.get_figure(root=True).set_figheight(1.1 + 0.45 * len(rows))  # type: ignore[union-attr]
    ax.set_yticks(place, list(names), **text_style())
    ax.axvline(0, color="grey", linewidth=0.8)
    ax.set(xlabel="gain in F1", ylim=(len(rows) - 0.5, -0.5))
    ax.legend(**ABOVE)


@plot("gain")
def epsilon_sweep(data: pd.DataFrame, ax: Axes) -> None:
    """A table from `summaries.compare` whose rows are named like "FGM epsilon=0.5"."""
    rows = data.join(data.row.str.extract(r"(?P<method>.+) epsilon=(?P<epsilon>.+)")).dropna(
        subset=["gain", "epsilon"]
    )
    for i, (name, line) in enumerate(rows.groupby(["data", "method"], sort=False)):
        apart = line.epsilon.astype(float) * 1.05**i  # So that the intervals do not overlap.
        ax.errorbar(apart, line.gain, _errors(line), marker="os^D"[i % 4], label=", ".join(name))
    radii = sorted(data.row.str.extract(r"epsilon=(.+)")[0].dropna().astype(float).unique())
    ax.set(xscale="log", xlabel="ε", ylabel=f"gain in F1\n{_interval(rows)}")
    ax.set_xticks(radii, [f"{radius:g}" for radius in radii])
    ax.set_xlim(radii[0] / 1.2, radii[-1] * 1.3)
    ax.minorticks_off()
    ax.axhline(0, color="grey", linewidth=0.8)
    _legend(ax, **ABOVE)


@plot("em", (5, 3.8))
def reliability(data: pd.DataFrame, ax: Axes) -> None:
    """Columns: kind, confidence, em. A point is a bin of one kind with at least five answers."""
    ax.plot([0, 1], [0, 1], color="grey", linewidth=0.8, linestyle=":", label="honest confidence")
    for (kind, rows), marker in zip(data.groupby("kind"), "os^D", strict=False):
        bins = rows.groupby(np.minimum(rows.confidence * 5 // 1, 4))[["confidence", "em"]]
        points = bins.mean()[bins.size() >= 5]
        if len(points):
            ax.plot(points.confidence, points.em, marker=marker, label=kind)
    ax.set(xlabel="confidence", ylabel="share exactly right", xlim=(0, 1), ylim=(0, 1.02))
    _legend(ax)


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


@plot("right")
def pretraining(data: pd.DataFrame, ax: Axes) -> None:
    """Columns: step, text, right, chance."""
    for (name, line), marker in zip(data.groupby("text"), "os", strict=False):
        ax.plot(line.step, line.right, marker=marker, label=name)
    ax.axhline(
        data.chance.iloc[0], color="grey", linestyle=":", label="guessing within the shuffle"
    )
    ax.set(xlabel="training step", ylabel="share of tokens put back right", ylim=(0, 1))
    ax.legend(**ABOVE)


@plot("F1", (4.6, 3.4))
def confusion(data: pd.DataFrame, ax: Axes) -> None:
    """One row's lines from `summaries.by_kind`: what each kind of question was answered with."""
    said = data.set_index("kind").filter(like="% said")
    ax.imshow(said, cmap="Blues", vmin=0, vmax=100, aspect="auto")
    for (y, x), share in np.ndenumerate(said.to_numpy()):
        ax.text(x, y, f"{share:.0f}%", ha="center", va="center", color="w" if share > 60 else "k")
    ax.set_xticks(range(said.shape[1]), [name.split()[-1] for name in said])
    ax.set_yticks(
        range(len(said)), [f"{k} ({n})" for k, n in zip(data.kind, data.questions, strict=True)]
    )
    ax.set(xlabel="answered with", ylabel="right kind (questions)")
    ax.grid(False)


@plot("clean")
def attack_curve(data: pd.DataFrame, ax: Axes) -> None:
    """A table from `summaries.robustness`: F1 as the attack grows."""
    attacks = data[data.trial.str.startswith("attack") & data.f1.notna()]
    for i, (name, line) in enumerate(attacks.groupby("row", sort=False)):
        radii = [0, *line.trial.str.split().str[1].astype(float)]
        ax.plot(radii, [line.clean.iloc[0], *line.f1], marker="os^Dv"[i % 5], label=name)
    ax.set(xlabel="size of the attack, ε", ylabel="F1")
    _legend(ax)


@plot("f1")
def labelled_curve(data: pd.DataFrame, ax: Axes) -> None:
    """A table from `summaries.compare` whose rows are named like "fusion with 250 labels"."""
    rows = data[data.f1.notna()].assign(
        method=data.row.str.replace(r" with \d+ labels", "", regex=True)
    )
    for i, (name, line) in enumerate(rows.groupby("method", sort=False)):
        apart = line.labelled * 1.02**i
        ax.errorbar(apart, line.f1, line.f1_sd.fillna(0), marker="os^D"[i % 4], label=name)
    counts = sorted(rows.labelled.astype(int).unique())
    ax.set(xscale="log", xlabel="labelled questions", ylabel="F1 ± one standard deviation")
    ax.set_xticks(counts, [f"{count:,}" for count in counts])
    ax.minorticks_off()
    _legend(ax)


@plot("minutes")
def cost(data: pd.DataFrame, ax: Axes) -> None:
    """One data set's table from `summaries.compare`: F1 against the time taken to train."""
    for i, row in enumerate(data[data.minutes.notna()].itertuples()):
        spread = None if pd.isna(row.f1_sd) else row.f1_sd
        ax.errorbar(row.minutes, row.f1, spread, fmt="os^Dv<>PX"[i % 9], label=row.row)
    ax.set(xlabel="minutes of training", ylabel="F1 ± one standard deviation", xlim=(0, None))
    _legend(ax, loc="upper left", bbox_to_anchor=(1, 1))


@plot("mean", (6.4, 2.6))
def intervals(data: pd.DataFrame, ax: Axes) -> None:
    """Columns: mean, low, high. One comparison on each line."""
    errors = [data["mean"] - data.low, data.high - data["mean"]]
    ax.errorbar(np.arange(1, len(data) + 1), data["mean"], errors, fmt="o")
    ax.axhline(0, color="grey", linewidth=0.8)
    ax.set(xlabel="comparison", ylabel="gain in F1, 95% interval", xticks=[])
