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


def by_seed(grid: Grid, data: str, row: str, trial: str | None = None) -> dict[int, pd.DataFrame]:
    """A row's per-question scores, on the scored questions or in one robustness trial."""
    found = {}
    for cell in grid.rows().get((data, row), []):
        if trial and cell.run:
            lines = cell.run.table("stress")
            found[cell.config.seed] = lines[lines.trial == trial]
        elif source := cell.run or cell.outside:
            found[cell.config.seed] = source.answers
    return {seed: lines for seed, lines in found.items() if len(lines)}


def gain(
    ours: Mapping[int, pd.DataFrame], theirs: Mapping[int, pd.DataFrame]
) -> statistics.Difference | None:
    """The paired gain over the seeds that both sides have."""
    shared = [seed for seed in ours if seed in theirs]
    system, baseline = ([side[seed] for seed in shared] for side in (ours, theirs))
    return statistics.paired(system, baseline) if shared else None


def compare(
    grid: Grid,
    against: str | Mapping[str, str] | None = None,
    paper: pd.DataFrame | None = None,
    trial: str | None = None,
) -> pd.DataFrame:
    """One line for each row: its mean over seeds, and its paired gain in F1 over its baseline.

    `against` names the baseline of every row, or of each row. `paper` is from `reported`.
    """
    lines = []
    for (data, row), cells in grid.rows().items():
        ours = by_seed(grid, data, row, trial)
        baseline = against.get(row) if isinstance(against, Mapping) else against
        repeated = not (cells[0].outside or cells[0].config.always)
        line: dict[str, Any] = {
            "data": data,
            "row": row,
            "encoder": cells[0].encoder,
            "split": _split(cells[0]),
            "seeds": " ".join(map(str, ours)) * repeated,
            "status": _status(cells),
            "against": "" if baseline in (row, None) else baseline,
            "hardware": "",
        } | dict.fromkeys(NUMBERS, np.nan)
        if ours:
            scores = 100 * pd.DataFrame([each[["em", "f1"]].mean() for each in ours.values()])
            line |= {**scores.mean(), "f1_sd": scores.f1.std() if repeated else np.nan}
            first = next(iter(ours.values()))
            if trial:
                line |= {"questions": len(first)}
                line["clean"] = 100 * np.mean([each.clean.mean() for each in ours.values()])
            else:
                line["split"] += f", {len(first):,} questions"
        records = [run.record for run in grid.runs(data, row).values()]
        if records and repeated and not trial:
            costs = [
                each.seconds["training"] + each.seconds.get("labelling", 0) for each in records
            ]
            line["labelled"] = records[0].examples["train"]
            line["minutes"] = np.mean(costs) / 60
            line["hardware"] = "; ".join(sorted({each.hardware for each in records}))
        if difference := gain(ours, by_seed(grid, data, line["against"], trial)):
            names = ("gain", "gain_low", "gain_high", "detectable", "paired_seeds")
            line |= dict(zip(names, difference, strict=True))
        lines.append(line)
    table = pd.DataFrame(lines, columns=None if lines else ["data", "row", "against"])
    if paper is None or table.empty:
        return table
    figures = paper.set_index(["data", "row"])[["em", "f1"]].add_prefix("paper_")
    return table.join(figures, on=["data", "row"])


def robustness(grid: Grid, against: str | Mapping[str, str] | None = None) -> pd.DataFrame:
    """`compare`, once for each trial of a grid with `stress`. `clean` is F1 before the change."""
    trials = [trial for lines in _tables(grid, "stress") for trial in lines.trial.unique()]
    tables = [
        compare(grid, against, trial=each).assign(trial=each) for each in dict.fromkeys(trials)
    ]
    return pd.concat(tables, ignore_index=True) if tables else compare(grid, against)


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
    return (
        "; ".join(failed) if failed or any(c.run or c.outside for c in cells) else cells[0].status
    )


def _tables(grid: Grid, name: str) -> Iterator[pd.DataFrame]:
    for cell in grid.cells:
        whose = {"data": cell.data, "row": cell.row, "seed": cell.config.seed}
        if cell.run and name in cell.run.record.tables:
            yield cell.run.table(name).assign(**whose)
        elif cell.outside and name == "answers":
            yield cell.outside.answers.assign(**whose)


def answers(grid: Grid, table: str = "answers") -> pd.DataFrame:
    """Every run's per-question lines in one frame. `table="pool"` gives the pseudo-labels."""
    columns = [
        "data",
        "row",
        "seed",
        "id",
        "round",
        "gold",
        "kind",
        "confidence",
        "em",
        "f1",
        "kept",
    ]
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
