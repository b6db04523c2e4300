"""Plots of stored runs' scores."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator

from mrclib.study import timing
from mrclib.study.figures import text_style
from mrclib.study.layout import count_seeds, title
from mrclib.study.plots.canvas import BESIDE, ladder, legend, nth_marker, plot


def _interval(rows: pd.DataFrame) -> str:
    single = rows.paired_seeds == 1
    note = " (one seed)" if single.all() else " (some on one seed)" if single.any() else ""
    return f"95% interval{note}"


def _errors(rows: pd.DataFrame) -> list[pd.Series]:
    return [rows.gain - rows.gain_low, rows.gain_high - rows.gain]


def _seeds(count: float) -> str:
    return f" ({count_seeds(count)})"


def _with_data(rows: pd.DataFrame, names: pd.Series) -> list[str]:
    return list(rows.data.map(title) + ": " + names if rows.data.nunique() > 1 else names)


def _on_data(rows: pd.DataFrame) -> str:
    """The one data set that `_with_data` leaves out, for an axis to name."""
    return f" on {title(rows.data.iloc[0])}" if rows.data.nunique() == 1 else ""


@plot("gain")
def gains(data: pd.DataFrame, ax: Axes) -> None:
    """A table from `summaries.compare`: each row's gain with its interval, and the paper's gain."""
    rows = data[data.gain.notna()]
    place = np.arange(len(rows))
    ax.errorbar(rows.gain, place, xerr=_errors(rows), fmt="o", label=f"ours, {_interval(rows)}")
    for whose, label, marker in (("paper", "the paper's", "D"), ("shipped", "shipped", "x")):
        if (theirs := rows.get(f"{whose}_gain")) is not None and theirs.notna().any():
            ax.plot(theirs, place, marker, fillstyle="none", label=label)
    several = rows.against.nunique() > 1
    names = rows.row + "\nover " + rows.against if several else rows.row
    if rows.paired_seeds.nunique() > 1:
        names = names + rows.paired_seeds.map(_seeds)
    ladder(ax, _with_data(rows, names), 0.45 if several else 0.32)
    over = "" if several else f" over {rows.against.iloc[0]}"
    ax.set_xlabel(f"gain in F1{over}{_on_data(rows)}", **text_style())


@plot("gain")
def trial_gains(data: pd.DataFrame, ax: Axes) -> None:
    """One data set's table from `summaries.robustness`: each row's gain in each trial."""
    rows = data[data.gain.notna()]
    trials, count = list(rows.trial.unique()), rows.row.nunique()
    for i, (name, line) in enumerate(rows.groupby("row", sort=False)):
        place = line.trial.map(trials.index) + (i - (count - 1) / 2) * 0.5 / count
        ax.errorbar(line.gain, place, xerr=_errors(line), fmt=nth_marker(i), label=name)
    ladder(ax, trials, 0.18 * max(2, count))
    over = " or ".join(rows.against.unique())
    ax.set_xlabel(f"F1 saved, against {over}\n{_interval(rows)}", **text_style())


@plot("gain", (7.5, 3))
def verdicts(data: pd.DataFrame, ax: Axes) -> None:
    """A table from `claims.judge`: the claims that have run, marked by their verdicts."""
    rows = data[data.gain.notna()].reset_index()
    for i, (name, line) in enumerate(rows.groupby("verdict")):
        look: Any = {"color": "grey", "fillstyle": "none"} if str(name).startswith("none") else {}
        ax.errorbar(
            line.gain, line.index, xerr=_errors(line), fmt=nth_marker(i), label=name, **look
        )
    ladder(ax, _with_data(rows, rows.claim + rows.seeds.map(_seeds)), 0.27)
    ax.set_xscale("asinh", linear_width=3)  # So that one large gain does not hide the small ones.
    ticks = [-20, -10, -5, -2, 0, 2, 5, 10, 20]
    ax.xaxis.set(major_locator=FixedLocator(ticks), major_formatter="{x:g}")
    ax.minorticks_off()
    ax.set_xlabel(f"gain in F1{_on_data(rows)}, 95% interval", **text_style())


@plot("gain")
def epsilon_sweep(data: pd.DataFrame, ax: Axes) -> None:
    """A table from `summaries.compare` whose rows are named like "FGM epsilon=0.5"."""
    named = data.row.str.extract(r"(?P<method>.+) epsilon=(?P<epsilon>.+)")
    rows = data.join(named.astype({"epsilon": float})).dropna(subset="epsilon")
    rows = rows.assign(method=_with_data(rows, rows.method))
    for i, (name, line) in enumerate(rows.groupby("method", sort=False)):
        look: Any = {"marker": nth_marker(i), "color": f"C{i}"}
        if len(ran := line[line.gain.notna()]):
            apart = ran.epsilon * 1.05**i  # So that the intervals do not overlap.
            ax.errorbar(apart, ran.gain, _errors(ran), label=name, **look)
        if "paper_gain" in line and line.paper_gain.notna().any():
            look |= {"fillstyle": "none", "linestyle": ":"}
            ax.plot(line.epsilon, line.paper_gain, label=f"{name}, the paper's", **look)
    radii = sorted(rows.epsilon.unique())
    ax.set(xscale="log", xlabel="ε")
    ax.set_ylabel(
        f"gain in F1{_on_data(rows)}\n{_interval(rows[rows.gain.notna()])}", **text_style()
    )
    ax.set_xticks(radii, [f"{radius:g}" for radius in radii])
    ax.set_xlim(radii[0] / 1.2, radii[-1] * 1.3)
    ax.minorticks_off()
    ax.axhline(0, color="grey", linewidth=0.8)
    legend(ax, **BESIDE)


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
        ax.plot(radii, [line.clean.iloc[0], *line.f1], marker=nth_marker(i), label=name)
    ax.set(xlabel="size of the attack, ε", ylabel="F1")
    legend(ax)


@plot("f1")
def labelled_curve(data: pd.DataFrame, ax: Axes) -> None:
    """A table from `summaries.compare` whose rows are named like "fusion with 250 labels"."""
    rows = data[data.f1.notna()].assign(
        method=data.row.str.replace(r" with \d+ labels", "", regex=True)
    )
    for i, (name, line) in enumerate(rows.groupby("method", sort=False)):
        apart = line.labelled * 1.02**i
        ax.errorbar(apart, line.f1, line.f1_sd.fillna(0), marker=nth_marker(i), label=name)
    counts = sorted(rows.labelled.astype(int).unique())
    ax.set(xscale="log", xlabel="labelled questions", ylabel="F1 ± one standard deviation")
    ax.set_xticks(counts, [f"{count:,}" for count in counts])
    ax.minorticks_off()
    legend(ax)


@plot("minutes")
def cost(data: pd.DataFrame, ax: Axes) -> None:
    """One data set's table from `summaries.compare`: F1 against the time taken to train.

    It leaves out rows that were timed on other hardware than most.
    """
    machine = timing.usual(data.hardware)
    hollow: Any = {"fillstyle": "none", "markersize": 9, "elinewidth": 0.8}  # Rows may coincide.
    for i, row in enumerate(data[data.hardware == machine].itertuples()):
        spread = None if pd.isna(row.f1_sd) else row.f1_sd
        ax.errorbar(row.minutes, row.f1, spread, fmt=nth_marker(i), label=row.row, **hollow)
    ax.set_xlabel(f"minutes of training\n({machine})", **text_style())
    ax.set(ylabel="F1 ± one standard deviation", xlim=(0, None))
    legend(ax, **BESIDE)
