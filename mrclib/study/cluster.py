"""Runs a grid's missing runs side by side on Ray. Each task is the ordinary local run."""

import os
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from mrclib.config import Config
from mrclib.errors import BadInput, MrcError
from mrclib.study import keys, runs
from mrclib.study.grid import Cell
from mrclib.study.store import Record, Run, Store

RETRIES = 3  # After a worker dies. An error that a run raises is not retried.


def _connect(address: str) -> Any:
    if address == "local":  # A cluster of our own listens on loopback alone, and reports nothing.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise BadInput("The parameter `ray` needs Ray: pip install ray") from None
    if not ray.is_initialized():
        ray.init(address, include_dashboard=False if address == "local" else None)
    return ray


def _task(
    settings: dict[str, Any], key: str, results: Path, since: datetime | None, folder: Path
) -> tuple[Record, dict[str, pd.DataFrame]]:
    if folder.is_dir():
        os.chdir(folder)  # A config may name a file by a relative path.
    config = Config.stored(settings)
    if keys.key(config) != key:
        raise MrcError("This worker's mrclib or data differs from the notebook's.")
    run = runs.run_since(config, results, since)
    return run.record, {name: run.table(name) for name in run.record.tables}


def dispatch(
    address: str, cells: Sequence[Cell], store: Store, since: datetime | None
) -> Iterator[tuple[Cell, Callable[[], Run]]]:
    """Each cell as it finishes, with a call that gives its run or raises its error."""
    ray = _connect(address)
    if ray.cluster_resources().get("GPU"):
        needs = {"num_gpus": 1}
    else:
        most = max(node["Resources"].get("CPU", 0) for node in ray.nodes())
        needs = {"num_cpus": min(most, torch.get_num_threads())}
    task = ray.remote(max_retries=RETRIES, **needs)(_task)

    def collect(reference: Any) -> Run:
        try:
            record, tables = ray.get(reference)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
        with store.lock(record.key):
            found = store.find(record.key)  # It is there already if the worker shares our disk.
            return found if found and found.record == record else store.put(record, tables)

    pending = {
        task.remote(cell.config.model_dump(), cell.key, store.results, since, Path.cwd()): cell
        for cell in cells
    }
    while pending:
        [done], _ = ray.wait(list(pending))
        yield pending.pop(done), partial(collect, done)
