"""Stored runs as DataFrames of numbers, ready for a table or a plot."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mrclib.data.splits import is_embedded, parts
from mrclib.profiles import DATA
from mrclib.study import statistics
from mrclib.study.grid import Cell, Grid

KINDS = ["span", "yes", "no", "none"]
NUMBERS = ["em", "f1", "f1_sd", "gain", "gain_low", "gain_high", "detectable", "minutes"]


def reported(paper: str, *tables: int) -> pd.DataFrame:
    """The figures that the "fusion" or the "pert" paper gives in some of its tables."""
    figures = pd.read_csv(Path(__file__).with_name("reported.csv"), encoding="utf-8")
    return figures[(figures.paper == paper) & figures.table.isin(tables)]


def compare(
    grid: Grid, against: str | Mapping[str, str] | None = None, paper: pd.DataFrame | None = None
) -> pd.DataFrame:
    """One line for each row: its mean over seeds, and its paired gain in F1 over its baseline.

    `against` names the baseline of every row, or of each row. `paper` is from `reported`.
    """
    lines = []
    for (data, row), cells in grid.rows().items():
        runs = {seed: run for seed, run in grid.runs(data, row).items() if run.scores}
        baseline = against.get(row) if isinstance(against, Mapping) else against
        line: dict[str, Any] = {
            "data": data,
            "row": row,
            "encoder": Path(cells[0].config.encoder).name,
            "split": _split(cells[0]),
            "seeds": " ".join(map(str, runs)),
            "status": _status(cells),
            "against": "" if baseline in (row, None) else baseline,
        } | dict.fromkeys(NUMBERS, np.nan)
        if runs:
            scores = pd.DataFrame([run.scores for run in runs.values()])
            costs = [run.record.seconds for run in runs.values()]
            minutes = np.mean([each["training"] + each.get("labelling", 0) for each in costs]) / 60
            line |= {**scores.mean(), "f1_sd": scores.f1.std(), "minutes": minutes}
            line["split"] += f", {len(next(iter(runs.values())).answers):,} questions"
        others = grid.runs(data, line["against"])
        if shared := [seed for seed in runs if seed in others]:
            ours, theirs = ([side[seed].answers for seed in shared] for side in (runs, others))
            gain = statistics.paired(ours, theirs)
            names = ("gain", "gain_low", "gain_high", "detectable", "paired_seeds")
            line |= dict(zip(names, gain, strict=True))
        lines.append(line)
    table = pd.DataFrame(lines)
    if paper is None or table.empty:
        return table
    figures = paper.set_index(["data", "row"])[["em", "f1"]].add_prefix("paper_")
    return table.join(figures, on=["data", "row"])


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
    return "; ".join(failed) if failed or any(c.run for c in cells) else cells[0].status


def _tables(grid: Grid, name: str) -> Iterator[pd.DataFrame]:
    for cell in grid.cells:
        if cell.run and name in cell.run.record.tables:
            yield cell.run.table(name).assign(data=cell.data, row=cell.row, seed=cell.config.seed)


def answers(grid: Grid, table: str = "answers") -> pd.DataFrame:
    """Every run's per-question lines in one frame. `table="pool"` gives the pseudo-labels."""
    columns = ["data", "row", "seed", "round", "gold", "kind", "confidence", "em", "f1", "kept"]
    found = list(_tables(grid, table))
    return pd.concat(found, ignore_index=True) if found else pd.DataFrame(columns=columns)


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


def audit(pool: pd.DataFrame) -> pd.DataFrame:
    """For each round and kind, over all seeds: the pseudo-labels kept, and how right they were."""
    return pd.DataFrame(
        names
        | {"given": len(lines), "kept": int(lines.kept.sum())}
        | {f"{name.upper()} of kept": 100 * lines[name][lines.kept].mean() for name in ("em", "f1")}
        for names, lines in _each_kind(pool, ["data", "row", "round"], "kind")
    )
