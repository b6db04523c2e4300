"""Stored runs as DataFrames of numbers, ready for a table or a plot."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mrclib.data.splits import is_embedded, parts
from mrclib.profiles import DATA
from mrclib.study import statistics, timing
from mrclib.study.grid import Cell, Grid
from mrclib.study.records import COLUMNS

KINDS = ["span", "yes", "no", "none"]
GAIN = ["gain", "gain_low", "gain_high"]
NUMBERS = ["em", "f1", "f1_sd", *GAIN, "detectable", "minutes"]


def reported(paper: str, *tables: int) -> pd.DataFrame:
    """The figures that the "fusion" or the "pert" paper gives in some of its tables."""
    figures = pd.read_csv(Path(__file__).with_name("reported.csv"), encoding="utf-8")
    return figures[(figures.paper == paper) & figures.table.isin(tables)]


def by_seed(grid: Grid, data: str, row: str, trial: str | None = None) -> dict[int, pd.DataFrame]:
    """A row's per-question scores, on the scored questions or in one robustness trial."""
    found = {}
    for cell in grid.rows().get((data, row), []):
        if (lines := cell.table("stress" if trial else "answers")) is not None:
            found[cell.config.seed] = lines[lines.trial == trial] if trial else lines
    return {seed: lines for seed, lines in found.items() if len(lines)}


def gain(
    ours: Mapping[int, pd.DataFrame], theirs: Mapping[int, pd.DataFrame]
) -> statistics.Difference | None:
    """The paired gain over the seeds that both sides have."""
    shared = [seed for seed in ours if seed in theirs]
    system, baseline = ([_change(side[seed]) for seed in shared] for side in (ours, theirs))
    return statistics.paired(system, baseline) if shared else None


def _change(lines: pd.DataFrame) -> pd.DataFrame:
    """In a trial, a robust reader is one that falls less, not one that starts higher."""
    return lines.assign(f1=lines.f1 - lines.clean.fillna(0)) if "clean" in lines else lines


def compare(
    grid: Grid,
    against: str | Mapping[str, str] | None = None,
    paper: pd.DataFrame | None = None,
    trial: str | None = None,
) -> pd.DataFrame:
    """One line for each row: its mean over seeds, and its paired gain in F1 over its baseline.

    `against` names the baseline of every row, or of each row. `paper` is from `reported`.
    """
    lines, costs = [], {} if trial else timing.costs(grid)
    for (data, row), cells in grid.rows().items():
        ours = by_seed(grid, data, row, trial)
        baseline = against.get(row) if isinstance(against, Mapping) else against
        line: dict[str, Any] = {
            "data": data,
            "row": row,
            "encoder": cells[0].encoder,
            "split": _split(cells[0]),
            "seeds": "",
            "status": _status(cells),
            "against": "" if baseline in (row, None) else baseline,
            "hardware": "",
            "profile": cells[0].config.profile,
        } | dict.fromkeys(NUMBERS + ["clean"] * bool(trial), np.nan)
        line |= _scores(ours, trial) | _shipped(cells, trial) | costs.get((data, row), {})
        if cells[0].fixed:
            line |= {"seeds": "", "f1_sd": np.nan}
        elif not trial and (runs := grid.runs(data, row)):
            line["labelled"] = runs[min(runs)].record.examples["train"]
        if difference := gain(ours, by_seed(grid, data, line["against"], trial)):
            line |= dict(zip([*GAIN, "detectable", "paired_seeds"], difference, strict=True))
        lines.append(line)
    table = pd.DataFrame(lines, columns=None if lines else ["data", "row", "against"])
    if paper is not None and lines:
        figures = paper.set_index(["data", "row"])[["em", "f1"]].add_prefix("paper_")
        table = table.join(figures, on=["data", "row"])
    for whose in ("paper", "shipped"):
        if (f1 := f"{whose}_f1") in table:
            before = table.join(
                table.set_index(["data", "row"])[f1].rename("before"), on=["data", "against"]
            ).before
            table[f"{whose}_gain"] = table[f1] - before
    return table


def _scores(seeds: Mapping[int, pd.DataFrame], trial: str | None) -> dict[str, Any]:
    if not seeds:
        return {}
    columns = ["em", "f1", "clean"] if trial else ["em", "f1"]
    scores = 100 * pd.DataFrame([each[columns].mean() for each in seeds.values()])
    return {
        **scores.mean(),
        "f1_sd": scores.f1.std(),
        "seeds": " ".join(map(str, seeds)),
        "questions": len(next(iter(seeds.values()))),
    }


def _shipped(cells: list[Cell], trial: str | None) -> dict[str, float]:
    """The shipped runs' scores, where the user has trained any of the same runs again."""
    pairs = [(cell.run, cell.shipped) for cell in cells if cell.run and cell.shipped]
    if all(ours.folder == theirs.folder for ours, theirs in pairs):
        return {}
    lines = pd.concat(run.table("stress" if trial else "answers") for _, run in pairs)
    lines = lines[lines.trial == trial] if trial else lines
    return {f"shipped_{name}": 100 * lines[name].mean() for name in ("em", "f1")}


def robustness(grid: Grid, against: str | Mapping[str, str] | None = None) -> pd.DataFrame:
    """`compare`, once for each trial of a grid with `stress`. `clean` is F1 before the change."""
    tables, lines = [], answers(grid, "stress")
    for data in dict.fromkeys(cell.data for cell in grid.cells):
        rows = Grid([cell for cell in grid.cells if cell.data == data])
        for trial in list(lines.trial[lines.data == data].unique()) or ["any"]:
            tables.append(compare(rows, against, trial=trial).assign(trial=trial))
    nothing = pd.DataFrame(columns=["data", "row", "trial"])
    return pd.concat(tables, ignore_index=True) if tables else nothing


def by_trial(table: pd.DataFrame) -> pd.DataFrame:
    """A table from `robustness` at a glance: each row's F1 before and after each change."""
    if table.empty:
        return table
    before = table.clean.map(lambda f1: "" if pd.isna(f1) else f"{f1:.1f} → ")
    cells = (before + table.f1.map("{:.1f}".format)).where(table.f1.notna(), "not run")
    seeds = table.assign(trial="seeds", cell=table.seeds.str.split().str.len().astype(str))
    lines = pd.concat([table.assign(cell=cells), seeds]).pivot_table(
        "cell", ["data", "encoder", "trial"], "row", aggfunc="first", sort=False
    )
    return lines.reset_index().rename_axis(columns=None)


def answers(grid: Grid, table: str = "answers") -> pd.DataFrame:
    """Every run's per-question lines in one frame. `table="pool"` gives the pseudo-labels."""
    found = [
        lines.assign(data=cell.data, row=cell.row, seed=cell.config.seed, fixed=cell.fixed)
        for cell in grid.cells
        if (lines := cell.table(table)) is not None
    ]
    nothing = pd.DataFrame(columns=["data", "row", "seed", "round", "kept", "trial", *COLUMNS])
    return pd.concat(found, ignore_index=True) if found else nothing


def _split(cell: Cell) -> str:
    config = cell.config
    if is_embedded(config):
        train, dev = "the embedded set's train", "its dev"
    elif config.data not in DATA:
        train, dev = "the file", "its held-out passages"
    elif parts(config) == ("dev", "dev"):
        train, dev = "half of the dev articles", "the other half"
    else:
        train, dev = (f"the {part} file" for part in parts(config))
    if config.dev:
        dev = Path(config.dev).name
    return f"trained on {train}, scored on {'a slice of it' if config.scored == 'tuning' else dev}"


def _status(cells: list[Cell]) -> str:
    """Failures are always named, so that a mean over the survivors does not pass for a whole."""
    failed = [f"seed {c.config.seed} {c.status}" for c in cells if c.status.startswith("failed")]
    scored = any(cell.run or cell.outside is not None for cell in cells)
    return "; ".join(failed) if failed or scored else cells[0].status


def _each_kind(
    frame: pd.DataFrame, by: list[str], kind: str
) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """The lines of each kind within each group, and what names them."""
    by = [column for column in by if column in frame]
    for names, group in frame.groupby(by, sort=False) if by else [((), frame)]:
        for each in KINDS:
            if len(lines := group[group[kind] == each]):
                yield dict(zip(by, names, strict=True)) | {"kind": each}, lines


def by_kind(answers: pd.DataFrame) -> pd.DataFrame:
    """For each gold kind: its F1, and the percentage of its questions given each kind of answer."""
    return pd.DataFrame(
        names
        | {"questions": lines.id.nunique(), "F1": 100 * lines.f1.mean()}
        | {f"% said {each}": 100 * (lines.kind == each).mean() for each in KINDS}
        for names, lines in _each_kind(answers, ["data", "row"], "gold")
    )


def f1_by_kind(answers: pd.DataFrame) -> pd.DataFrame:
    """One line for each row: its F1 on each gold kind, and how often it gave no answer."""
    return pd.DataFrame(
        {"data": data, "row": row}
        | {f"F1 on {kind}": 100 * lines.f1[lines.gold == kind].mean() for kind in KINDS}
        | {"% said none": 100 * (lines.kind == "none").mean()}
        | {"seeds": "" if lines.fixed.all() else lines.seed.nunique()}
        for (data, row), lines in answers.groupby(["data", "row"], sort=False)
    )


def by_length(answers: pd.DataFrame) -> pd.DataFrame:
    """The span answers in bands of length: how common each band is, and its scores."""
    names = ["1 to 10", "11 to 20", "21 to 30", "over 30"]
    bands = pd.cut(answers.end - answers.start, [0, 10, 20, 30, np.inf], labels=names)
    return pd.DataFrame(
        {"characters": band, "% of answers": 100 * len(lines) / len(answers)}
        | {name.upper(): 100 * lines[name].mean() for name in ("em", "f1")}
        for band, lines in answers.groupby(bands, observed=True)
    )


def audit(pool: pd.DataFrame) -> pd.DataFrame:
    """For each round and kind, over all seeds: the pseudo-labels kept, and how right they were."""
    return pd.DataFrame(
        names
        | {"given": len(lines), "kept": int(lines.kept.sum())}
        | {f"{name.upper()} of kept": 100 * lines[name][lines.kept].mean() for name in ("em", "f1")}
        for names, lines in _each_kind(pool, ["data", "row", "round"], "kind")
    )


def drift(pool: pd.DataFrame) -> pd.DataFrame:
    """A pool in percent: the kinds of its hidden labels, then of those that each round kept."""
    hidden = pool.assign(kind=pool.gold, kept=True, em=1.0)
    rounds = pool.groupby(["row", "round"], sort=False)
    stages = {f"{row}, round {number}": lines for (row, number), lines in rounds}
    shares = []
    for name, lines in ({"hidden labels": hidden} | stages).items():
        for kind in KINDS:
            kept = 100 * (lines.kept & (lines.kind == kind))
            wrong = kept * (1 - lines.em)
            shares.append((name, kind, kept.mean(), wrong.mean()))
    return pd.DataFrame(shares, columns=["labels", "kind", "share", "wrong"])
