"""A table's runs: one cell for each data set, row and seed."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from mrclib.config import Config
from mrclib.study.store import Run


@dataclass(eq=False)
class Cell:
    row: str
    config: Config
    key: str
    run: Run | None = None
    #: Why there is no run, where there is none.
    status: str = "not run"
    #: The shipped run with the same key, which `run` is unless the user has trained it again.
    shipped: Run | None = None
    #: Scored predictions from a file, in place of a run.
    outside: pd.DataFrame | None = None

    def table(self, name: str) -> pd.DataFrame | None:
        """The run's per-question lines, such as "answers" or "pool", if it has them."""
        if self.run and name in self.run.record.tables:
            return self.run.table(name)
        return self.outside if name == "answers" else None

    @property
    def fixed(self) -> bool:
        """Whether its answers are the same for every seed."""
        return self.outside is not None or bool(self.config.always)

    @property
    def encoder(self) -> str:
        """The pretrained weights that the row starts from."""
        if self.outside is not None:
            return "not ours"
        none = self.config.always or self.config.model == "qanet"
        return "none" if none else Path(self.config.encoder).name

    @property
    def data(self) -> str:
        """A benchmark's name, or a file's without its folders."""
        return Path(self.config.data).name


@dataclass
class Grid:
    cells: list[Cell]

    def rows(self) -> dict[tuple[str, str], list[Cell]]:
        """The cells of each data set and row, in the order in which they were asked for."""
        rows: dict[tuple[str, str], list[Cell]] = {}
        for cell in self.cells:
            rows.setdefault((cell.data, cell.row), []).append(cell)
        return rows

    def runs(self, data: str, row: str) -> dict[int, Run]:
        """A row's finished runs, by seed."""
        return {c.config.seed: c.run for c in self.rows().get((data, row), []) if c.run}

    def only(self, *rows: str) -> "Grid":
        return self.where(lambda cell: cell.row in rows)

    def where(self, wanted: Callable[[Cell], object]) -> "Grid":
        return Grid([cell for cell in self.cells if wanted(cell)])

    def __add__(self, other: "Grid") -> "Grid":
        return Grid(self.cells + other.cells)

    def __repr__(self) -> str:
        return f"Grid({sum(bool(cell.run) for cell in self.cells)} of {len(self.cells)} runs)"
