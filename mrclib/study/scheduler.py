"""Fills a grid: finds the stored runs, and trains the others if `train` allows."""

import logging
import os
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial

from mrclib import hardware
from mrclib.errors import MrcError, Unavailable
from mrclib.study import cluster, estimate, keys, runs, weights
from mrclib.study.driver import STARTED
from mrclib.study.grid import Cell
from mrclib.study.parameters import Parameters
from mrclib.study.store import Run, Store
from mrclib.study.versions import uses_own_parts

log = logging.getLogger(__name__)

AUTO_SECONDS = 15 * 60
UNAVAILABLE = "not run: data or encoder unavailable"


class Scheduler:
    def __init__(self, parameters: Parameters, store: Store) -> None:
        self.store, self.ray = store, parameters.ray
        on_gpu = parameters.profile == "paper" and hardware.device().type == "cuda"
        self.train = parameters.train or ("missing" if on_gpu else "auto")
        # All the notebooks of one `mrc study` share its start, and so its allowance of time.
        self.started = (
            datetime.fromisoformat(os.environ[STARTED]) if STARTED in os.environ else None
        )
        #: Runs that finished before this are trained again.
        self.since = (self.started or datetime.now(UTC)) if self.train == "all" else None
        self.failures: list[str] = []
        self.advice = 'Set `train` to "missing" to train them, and `rows` or `seeds` for fewer.'

    def fill(self, cells: list[Cell]) -> None:
        for cell in cells:
            cell.shipped = self.store.find_shipped(cell.key)
            found = self.store.find_own(cell.key) or cell.shipped
            if found and found.finished_since(self.since):
                cell.run = found
        # Seed by seed, so that a grid stopped half-way has every row.
        missing = sorted((cell for cell in cells if not cell.run), key=lambda c: c.config.seed)
        log.info("Reusing stored runs for %d of %d.", len(cells) - len(missing), len(cells))
        if missing and self._may_train(missing):
            self._train(missing)

    def _may_train(self, missing: list[Cell]) -> bool:
        distinct = {cell.key: cell.config for cell in missing}
        seconds = 0.0
        for config in distinct.values():
            base = (
                keys.key(config.but(rounds=0, stress=0)) if config.rounds or config.stress else ""
            )
            seconds += estimate.seconds(
                config, bool(base) and (base in distinct or weights.has(base))
            )
        spent = (datetime.now(UTC) - self.started).total_seconds() if self.started else 0.0
        fits = seconds <= AUTO_SECONDS - spent
        count = f"{len(distinct)} run{'s' * (len(distinct) > 1)}"
        cost = f"{count}, about {estimate.in_words(seconds)} on this machine"
        if self.train in ("missing", "all") or (self.train == "auto" and fits):
            log.info("Training %s.", cost)
            return True
        log.info("Not run: %s.\n%s", cost, self.advice)
        return False

    def _train(self, missing: list[Cell]) -> None:
        unavailable: set[tuple[str, str, bool]] = set()
        for number, (cell, obtain) in enumerate(self._jobs(missing), 1):
            name = f"{cell.data}, {cell.row}, seed {cell.config.seed}"
            needs = (cell.config.data, cell.config.encoder, bool(cell.config.stress))
            if needs in unavailable and not self.ray:  # Asking again would only wait again.
                cell.status = UNAVAILABLE
                continue
            log.info("Run %d of %d: %s.", number, len(missing), name)
            try:
                cell.run = obtain()
            except Exception as error:  # One run's failure must not cost the others their night.
                log.warning("%s: %s", name, error, exc_info=not isinstance(error, MrcError))
                cell.status = f"failed: {type(error).__name__}"
                if isinstance(error, Unavailable):
                    unavailable.add(needs)
                    cell.status = UNAVAILABLE
                if self.train != "auto" or cell.status != UNAVAILABLE:
                    self.failures.append(f"{name}: {error}")

    def _jobs(self, cells: list[Cell]) -> Iterator[tuple[Cell, Callable[[], Run]]]:
        if self.ray:
            # A worker knows nothing of a class that was registered in this notebook.
            remote = [cell for cell in cells if not uses_own_parts(cell.config)]
            cells = [cell for cell in cells if cell not in remote]
            yield from cluster.dispatch(self.ray, remote, self.store, self.since)
        for cell in cells:
            yield cell, partial(runs.run_since, cell.config, self.store.results, self.since)
