"""A claim is that one system beats another. Its verdict follows from the stored runs by rule."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from mrclib.profiles import DATA
from mrclib.study import statistics, summaries
from mrclib.study.grid import Grid
from mrclib.study.summaries import GAIN

LEAST_SEEDS = 3


class Claim(NamedTuple):
    """`system` and `baseline` name rows. A pair of rows stands for the first one's gain."""

    text: str
    data: str
    system: str | tuple[str, str]
    baseline: str | tuple[str, str]
    #: The robustness trial that tests it, if the plain score does not.
    trial: str | None = None

    @property
    def rows(self) -> tuple[str, ...]:
        return (*_rows(self.system), *_rows(self.baseline))


def _rows(side: str | tuple[str, str]) -> tuple[str, ...]:
    return (side,) if isinstance(side, str) else side


def needed(claims: Sequence[Claim], systems: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The rows that the claims name on each data set, for `Study.grids`."""
    rows: dict[str, dict[str, Any]] = {}
    for claim in claims:
        for row in claim.rows:
            rows.setdefault(claim.data, {})[row] = systems[row]
    return rows


def verdict(gain: statistics.Difference | None, profile: str) -> str:
    if gain is None:
        return "not run"
    if gain.seeds < LEAST_SEEDS:
        return "none: too few seeds"
    if profile != "paper":  # A short run can find an effect, but its absence proves nothing.
        return "seen" if gain.low > 0 else "not seen at this scale"
    return "supported" if gain.low > 0 else "contradicted" if gain.high < 0 else "inconclusive"


def _scores(grid: Grid, claim: Claim, side: str | tuple[str, str]) -> dict[int, pd.DataFrame]:
    first, *others = (summaries.by_seed(grid, claim.data, row, claim.trial) for row in _rows(side))
    for other in others:
        first = {
            seed: each.assign(f1=each.f1 - each.id.map(other[seed].set_index("id").f1))
            for seed, each in first.items()
            if seed in other
        }
    return first


def judge(grid: Grid, claims: Sequence[Claim]) -> pd.DataFrame:
    """One line for each claim whose rows are in the grid, and so were not narrowed away."""
    lines, cells = [], grid.rows()
    tested = {data for data, _ in cells}
    if len(tested) == 1 and not tested & DATA.keys():  # A user's file stands in for every set.
        claims = list(dict.fromkeys(claim._replace(data=min(tested)) for claim in claims))
    for claim in claims:
        rows = [(claim.data, row) for row in claim.rows]
        if not cells.keys() >= set(rows):
            continue
        gain = summaries.gain(*(_scores(grid, claim, s) for s in (claim.system, claim.baseline)))
        encoders = dict.fromkeys(cells[row][0].encoder for row in rows)
        said = verdict(gain, cells[rows[0]][0].config.profile)
        if not gain and set.intersection(*(set(grid.runs(*row)) for row in rows)):
            said = "none: no question suits the trial"
        lines.append(
            {
                "claim": claim.text,
                "data": claim.data,
                "encoder": " against ".join(encoders),
                **dict(zip(GAIN, gain or [math.nan] * 3, strict=False)),
                "seeds": gain.seeds if gain else 0,
                "verdict": said,
            }
        )
    return pd.DataFrame(lines, columns=["claim", "data", "encoder", *GAIN, "seeds", "verdict"])
