"""Stored runs: small folders of numbers, with no benchmark text and no weights."""

import shutil
from dataclasses import dataclass, field
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd
from filelock import FileLock
from pydantic import AwareDatetime, BaseModel

from mrclib.errors import BadInput
from mrclib.paths import default_results, shipped
from mrclib.study import csvs

if TYPE_CHECKING:
    from mrclib.reader import Reader

COLUMN_TYPES = {"id": str, "passage": str, "start": "Int64", "end": "Int64"}


class Record(BaseModel):
    """record.json. docs/runs.md describes each field."""

    format: Literal[1] = 1
    key: str
    config: dict[str, Any]
    data: dict[str, Any]
    versions: dict[str, str]
    examples: dict[str, int]
    digest: str
    metric: str
    scores: dict[str, float]
    seconds: dict[str, float]
    tokens: int
    losses: list[float]
    hardware: str
    libraries: dict[str, str]
    commit: str | None
    finished: AwareDatetime
    #: The number of rows in each CSV file beside the record.
    tables: dict[str, int]


@dataclass(frozen=True)
class Run:
    folder: Path
    record: Record
    _tables: dict[str, pd.DataFrame] = field(default_factory=dict, init=False, compare=False)

    @classmethod
    def open(cls, folder: Path) -> "Run":
        try:
            return cls(folder, Record.model_validate_json((folder / "record.json").read_bytes()))
        except (ValueError, OSError) as error:
            raise _damaged(folder / "record.json") from error

    @property
    def scores(self) -> dict[str, float]:
        """EM and F1, from 0 to 100."""
        return self.record.scores

    @property
    def answers(self) -> pd.DataFrame:
        """One row for each scored question."""
        return self.table("answers")

    def finished_since(self, moment: datetime | None) -> bool:
        """Whether it is recent enough to reuse. With no `moment`, any run is."""
        return not moment or self.record.finished >= moment

    def table(self, name: str) -> pd.DataFrame:
        if name not in self._tables:
            self._tables[name] = self._read(name)
        return self._tables[name]

    def _read(self, name: str) -> pd.DataFrame:
        path = self.folder / f"{name}.csv"
        if name not in self.record.tables:
            raise BadInput(f"This run has no table {name!r}, only {', '.join(self.record.tables)}.")
        try:
            frame = csvs.read(path, dtype=COLUMN_TYPES)
        except (ValueError, OSError) as error:
            raise _damaged(path) from error
        if len(frame) != self.record.tables[name]:
            raise _damaged(path)
        return frame

    def reader(self) -> "Reader":
        """The trained reader. If its weights are not in the cache, it is trained again."""
        from mrclib.config import Config
        from mrclib.study.runs import with_weights

        results = self.folder.parents[2]
        mine = None if results == shipped("results") else results
        return with_weights(Config.stored(self.record.config), mine)[1]

    def __repr__(self) -> str:
        scores = "".join(f", {name.upper()} {value:.1f}" for name, value in self.scores.items())
        return f"Run({self.record.key}{scores})"


def _damaged(path: Path) -> BadInput:
    return BadInput(
        f"{path} is damaged, or is from a newer mrclib. Restore it, upgrade, or delete its folder "
        "to train that run again."
    )


def _run_in(folder: Path, key: str) -> Run | None:
    return Run.open(folder / "runs" / key) if (folder / "runs" / key).is_dir() else None


class Store:
    """One profile's runs. It writes to `results`, and reads the shipped runs as well."""

    def __init__(self, profile: str, results: str | PathLike[str] | None = None) -> None:
        self.results = Path(results or default_results()).resolve()
        self.folder = self.results / profile
        self.shipped = shipped("results") / profile

    def find(self, key: str) -> Run | None:
        return self.find_own(key) or self.find_shipped(key)

    def find_own(self, key: str) -> Run | None:
        return _run_in(self.folder, key)

    def find_shipped(self, key: str) -> Run | None:
        return _run_in(self.shipped, key)

    def work(self, key: str) -> Path:
        """Where an unfinished run keeps its checkpoints."""
        root = self.results / ".work"
        root.mkdir(parents=True, exist_ok=True)
        (root / ".gitignore").write_text("*\n", encoding="utf-8")
        return root / key

    def lock(self, key: str) -> FileLock:
        """Held while a run trains. The system releases it if its holder dies."""
        return FileLock(self.work(key).with_suffix(".lock"))

    def put(self, record: Record, tables: dict[str, pd.DataFrame]) -> Run:
        """Store a run whole, by renaming a finished folder. The caller holds the run's lock."""
        work, target = self.work(record.key), self.folder / "runs" / record.key
        draft = work / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        for name, frame in tables.items():
            csvs.write(draft / f"{name}.csv", frame)
        (draft / "record.json").write_text(record.model_dump_json() + "\n", encoding="utf-8")
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists():
            shutil.rmtree(work / "replaced", ignore_errors=True)
            target.rename(work / "replaced")
        draft.rename(target)
        shutil.rmtree(work)
        return Run(target, record)
