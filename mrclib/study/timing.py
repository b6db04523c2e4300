"""What each row cost to train. Minutes from different hardware are never averaged or compared."""

from collections import Counter
from collections.abc import Iterable
from statistics import mean
from typing import Any

from mrclib.hardware import SHARED
from mrclib.study.grid import Grid
from mrclib.study.store import Record


def usual(machines: Iterable[Any]) -> str:
    """The hardware that is named most often. A row that has not run names none."""
    counts = Counter(name for name in machines if isinstance(name, str) and name)
    return max(sorted(counts), key=counts.__getitem__, default="")


def costs(grid: Grid) -> dict[tuple[str, str], dict[str, Any]]:
    """For each data set and row that has trained. Where a row's seeds ran on different hardware,
    those count that ran where most of that set's rows did. A run that shared its card never does,
    as its time depends on what ran beside it."""
    rows = {
        name: [r.record for r in grid.runs(*name).values() if SHARED not in r.record.hardware]
        for name, cells in grid.rows().items()
        if not cells[0].config.always
    }
    machines = {name: {each.hardware for each in records} for name, records in rows.items()}
    found = {}
    for (data, row), records in rows.items():
        shared = [each & machines[data, row] for (on, _), each in machines.items() if on == data]
        if machine := usual(name for each in shared for name in each):
            found[data, row] = _cost([each for each in records if each.hardware == machine])
    return found


def _cost(records: list[Record]) -> dict[str, Any]:
    seconds = [each.seconds["training"] + each.seconds.get("labelling", 0) for each in records]
    return {"minutes": mean(seconds) / 60, "hardware": records[0].hardware}
