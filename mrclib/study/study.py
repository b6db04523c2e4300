"""What a notebook holds in its hand: parameters, stored runs, and a place for its output."""

import logging
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from mrclib import profiles
from mrclib.config import Config
from mrclib.errors import MrcError, Unavailable
from mrclib.paths import shipped
from mrclib.reader import Reader
from mrclib.registry import check_name
from mrclib.study import csvs, estimate, figures, keys, outside, runs, tables, weights
from mrclib.study.grid import Cell, Grid
from mrclib.study.parameters import Parameters
from mrclib.study.scheduler import Scheduler
from mrclib.study.store import Run, Store

log = logging.getLogger(__name__)

SEEDS = {"smoke": [0, 1], "laptop": [0, 1, 2], "paper": [0, 1, 2]}
Rows = Mapping[str, Mapping[str, Any]]  # The settings of each row.


class Study:
    """`Study(globals())` in a notebook, or `Study(profile="paper", seeds=[0])` in a script."""

    def __init__(self, notebook: Mapping[str, Any] | None = None, **parameters: Any) -> None:
        given = Parameters.of_notebook(notebook) if notebook else Parameters.parse(parameters)
        self.parameters, self.profile = given, given.profile
        self.seeds = list(dict.fromkeys(given.seeds or SEEDS[given.profile]))
        self.store = Store(given.profile, given.results)
        self.scheduler = Scheduler(given, self.store)
        self.train = self.scheduler.train

    @property
    def failures(self) -> list[str]:
        return self.scheduler.failures

    def config(self, row: Mapping[str, Any] | None = None, **common: Any) -> Config:
        """The user's settings win over a grid's common ones, but not over what makes a row."""
        seed = {"seed": self.parameters.seeds[0]} if self.parameters.seeds else {}
        given = {**common, **seed, **self.parameters.settings, **(row or {})}
        return Config(profile=self.profile, **given)

    def grid(self, rows: Rows, data: str | Sequence[str], **common: Any) -> Grid:
        """Find every row's runs, and train those that are missing if `train` allows."""
        return self.grids(dict.fromkeys([data] if isinstance(data, str) else data, rows), **common)

    def grids(self, rows: Mapping[str, Rows], **common: Any) -> Grid:
        """As `grid`, where each data set has rows of its own."""
        if "data" in self.parameters.settings:
            rows = self._for_the_chosen_data(rows)
        known = dict.fromkeys(row for each in rows.values() for row in each)
        wanted = [check_name("row", name, known) for name in self.parameters.rows] or known
        cells = []
        for name, systems in rows.items():
            for row in (each for each in systems if each in wanted):
                for seed in self.seeds:
                    config = self.config({**systems[row], "seed": seed}, data=name, **common)
                    cells.append(Cell(row, config, keys.key(config)))
        self.scheduler.fill(cells)
        return Grid(cells)

    def _for_the_chosen_data(self, rows: Mapping[str, Rows]) -> dict[str, Rows]:
        """A data set's own rows if it has any, or else those of the sets in its language."""
        chosen = self.config().data
        if chosen in rows:
            return {chosen: rows[chosen]}
        language = profiles.recipe("laptop", chosen)["encoder"] == profiles.CHINESE
        alike = [each for name, each in rows.items() if (name != "squad2") == language]
        merged: dict[str, Mapping[str, Any]] = {}
        for each in alike or rows.values():
            merged |= {row: settings for row, settings in each.items() if row not in merged}
        return {chosen: merged}

    def predictions(self, row: str, file: str | PathLike[str], data: str) -> Grid:
        """A row from another system's predictions, to be added to a grid with `+`."""
        config = self.config(data=data)
        scored = outside.score(Path(file), config)
        return Grid([Cell(row, config.but(seed=seed), "", outside=scored) for seed in self.seeds])

    def at_full_scale(self) -> "Study":
        """The stored `paper` runs that have bert-base-chinese in PERT's place. It never trains."""
        results = self.parameters.results
        full = Study(profile="paper", results=results, train="never", encoder=profiles.CHINESE)
        full.scheduler.advice = "They need a GPU: docs/running.md gives the command."
        return full

    def for_one_long_run(self) -> "Study":
        """The `laptop` runs of seed 0. Such a run can take hours, so it trains only as part of a
        whole `laptop` study: one with no rows or settings of the user's own."""
        given = self.parameters
        whole = self.profile == "laptop" and 0 in self.seeds and not (given.rows or given.settings)
        train = self.train if whole else "never"
        once = Study(results=given.results, train=train, seeds=0, ray=given.ray)
        once.scheduler.failures = self.failures
        return once

    def reader(self, config: Config) -> tuple[Run, Reader]:
        """A run with its reader. Missing weights are trained, unless `train` is "never"."""
        if not weights.has(keys.key(config)) or self.train == "all":
            if self.train == "never":
                raise Unavailable('This reader has not been trained here, and `train` is "never".')
            duration = estimate.in_words(estimate.seconds(config))
            log.info("Training and scoring take about %s on this machine.", duration)
        if self.train == "all":
            runs.run_since(config, self.store.results, self.scheduler.since)
        return runs.with_weights(config, self.store.results)

    def _demonstration(self, **settings: Any) -> Config:
        profile = "smoke" if self.profile == "smoke" else "laptop"
        embedded = {"data": "scimeta", "dev": None, "pool_file": None}
        return Config(profile=profile, **profiles.DEMONSTRATION | settings | embedded)

    def demonstration(self) -> tuple[Run, Reader]:
        """Notebook 00's run and reader. It is a `laptop` run even under `paper`, to be brief."""
        seeds = self.parameters.seeds or [0]
        return self.reader(self._demonstration(**self.parameters.settings, seed=seeds[0]))

    def probe(self, name: str, measure: Callable[[Reader], pd.DataFrame]) -> pd.DataFrame:
        """Measure something on notebook 00's default reader. If that reader is not at hand, give
        the measurement that was saved with the figure `name`."""
        config = self._demonstration()
        at_hand = self.profile == "smoke" or weights.has(keys.key(config))
        if at_hand and self.train != "never":
            return measure(runs.with_weights(config, self.store.results)[1])
        log.info("This is a saved measurement. Run notebook 00 first to make your own.")
        return self.saved(name)

    def saved(self, name: str) -> pd.DataFrame:
        """The data of the figure `name`, as it was last drawn here or else as shipped."""
        own = self.store.folder / "figures" / f"{name}.csv"
        ours = shipped("results") / "laptop" / "figures" / own.name
        return csvs.read(own if own.exists() else ours)

    def table(self, name: str, table: pd.DataFrame, caption: str = "") -> tables.Shown:
        """Save a table as CSV, Markdown and LaTeX, and show it."""
        shown = tables.Shown(table, f"{caption} Profile: {self.profile}.".strip())
        shown.save(self.store.folder / "tables" / name)
        return shown

    def figure(self, name: str, plot: Callable[..., Figure], data: pd.DataFrame) -> figures.Shown:
        """Save `plot(data)` as PNG and PDF, with its data beside it, and show it."""
        return figures.save(self.store.folder / "figures" / name, plot, data)

    def finish(self) -> None:
        """Stop with an error if any run failed. A notebook calls this last."""
        if self.failures:
            raise MrcError("These runs failed:\n" + "\n".join(self.failures))

    def __repr__(self) -> str:
        return f"Study(profile={self.profile!r}, train={self.train!r})"
