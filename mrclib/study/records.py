"""What is written down about a finished run."""

import json
import subprocess
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

import pandas as pd

from mrclib import hardware
from mrclib.answer import Answer
from mrclib.checkpoint import History
from mrclib.config import Config
from mrclib.data import splits
from mrclib.data.examples import Example
from mrclib.data.text import digest
from mrclib.metrics import score_answer
from mrclib.reader import Reader
from mrclib.robustness import Trial
from mrclib.selftraining import Round
from mrclib.study import keys
from mrclib.study.store import Record
from mrclib.study.versions import versions

LIBRARIES = ("torch", "transformers", "tokenizers", "accelerate", "numpy")
COLUMNS = ["id", "passage", "gold", "kind", "start", "end", "confidence", "em", "f1"]


def _passage(example: Example) -> str:
    return digest(example["context"])[:8]


def marked(examples: Sequence[Example], answers: Sequence[Answer], metric: str) -> pd.DataFrame:
    """Each answer with its score. `passage` is a hash, which lets statistics group questions."""
    rows = []
    for example, answer in zip(examples, answers, strict=True):
        references = [each["text"] for each in example["answers"]]
        marks = score_answer(metric, answer.text, references) if example["kind"] else (None, None)
        said = (answer.kind, answer.start, answer.end, answer.confidence)
        rows.append((example["id"], _passage(example), example["kind"], *said, *marks))
    return pd.DataFrame(rows, columns=COLUMNS).astype({"start": "Int64", "end": "Int64"})


def audit(data: splits.Splits, rounds: list[Round], metric: str) -> pd.DataFrame:
    """Each round's answers to the pool, scored against the labels that it was not shown."""
    frames = [
        marked(data.hidden, each.labelling.answers, metric).assign(
            round=number, kept=[example["id"] in each.kept for example in data.hidden]
        )
        for number, each in enumerate(rounds, 1)
    ]
    return pd.concat(frames)


def steps_of(rounds: list[Round]) -> pd.DataFrame:
    steps = [len(each.history.losses) if each.history else 0 for each in rounds]
    return pd.DataFrame({"round": range(1, len(rounds) + 1), "steps": steps})


def stressed(trial: Trial, reader: Reader, known: pd.DataFrame, metric: str) -> pd.DataFrame:
    """A trial's scores. `clean` is each question's F1 as it was, taken from `known` if there."""
    clean = dict(zip(known.id, known.f1, strict=True))
    others = [each for each in trial.originals if each["id"] not in clean]
    fresh = marked(others, reader.predict(others), metric)
    clean = clean | dict(zip(fresh.id, fresh.f1, strict=True)) if trial.originals else {}
    lines = marked(trial.examples, trial.answers, trial.metric or metric)
    lines = lines.assign(trial=trial.name, clean=lines.id.map(clean).astype(float))
    if trial.originals:  # Questions on one passage still go together once it has been changed.
        lines["passage"] = [_passage(each) for each in trial.originals]
    return lines[["trial", "id", "passage", "em", "f1", "clean"]]


def make_record(
    config: Config,
    data: splits.Splits,
    metric: str,
    history: History,
    seconds: dict[str, float],
    tables: dict[str, pd.DataFrame],
) -> Record:
    answers = tables["answers"]
    used = {"train": data.train, "pool": data.hidden, "scored": data.scored}
    return Record(
        key=keys.key(config),
        config=config.model_dump(mode="json"),
        data=keys.data_identity(config),
        versions=versions(config),
        examples={name: len(examples) for name, examples in used.items()},
        digest=digest(json.dumps(used))[:16],
        metric=metric,
        scores={name: 100 * answers[name].mean() for name in ("em", "f1") if len(answers)},
        seconds={name: round(value, 1) for name, value in seconds.items()},
        tokens=history.tokens,
        losses=[round(loss, 3) for loss in history.losses],
        hardware=hardware.describe(config.precision),
        libraries={name: metadata.version(name) for name in LIBRARIES},
        commit=_commit(),
        finished=datetime.now(UTC),
        tables={name: len(frame) for name, frame in tables.items()},
    )


def _commit() -> str | None:
    root = Path(__file__).parents[2]
    if not (root / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    try:
        return subprocess.check_output(command, cwd=root, text=True).strip()
    except (OSError, subprocess.CalledProcessError):
        return None
