"""From a config to a stored run."""

import errno
import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime
from os import PathLike
from time import perf_counter

import pandas as pd
import torch
from accelerate.utils.memory import should_reduce_batch_size
from safetensors import SafetensorError

from mrclib import hardware, robustness
from mrclib.answer import TEXTS, Answer
from mrclib.checkpoint import Checkpoint, History
from mrclib.config import Config
from mrclib.data import splits
from mrclib.data.examples import Kind
from mrclib.errors import BadInput, MrcError
from mrclib.reader import Reader
from mrclib.selftraining import control, self_train
from mrclib.study import keys, records, weights
from mrclib.study.store import Run, Store
from mrclib.training import train

log = logging.getLogger(__name__)

Folder = str | PathLike[str] | None
#: A run's training, its seconds by stage, and its tables.
Outcome = tuple[History, dict[str, float], dict[str, pd.DataFrame]]


def run(config: Config, results: Folder = None, *, retrain: bool = False) -> Run:
    """The stored run for `config`, trained first if there is none."""
    return run_since(config, results, datetime.now(UTC) if retrain else None)


def run_since(config: Config, results: Folder, since: datetime | None) -> Run:
    """As `run`, but a run that finished before `since` is trained again."""
    return _obtain(config, results, lambda found: found.finished_since(since))


def with_weights(config: Config, results: Folder = None) -> tuple[Run, Reader]:
    """A run with its reader: from the cache of weights, or trained again."""
    if config.always:
        raise BadInput("A fixed answer has no reader.")
    config = config.but(stress=0)
    while True:  # Another process may push the weights out of the cache in between.
        found = _obtain(config, results, lambda found: weights.has(found.record.key))
        if reader := weights.get(found.record.key):
            return found, reader


def _obtain(config: Config, results: Folder, will_do: Callable[[Run], bool]) -> Run:
    store, key = Store(config.profile, results), keys.key(config)
    if (found := store.find(key)) and will_do(found):
        return found
    state = hardware.processes()
    with _explained(), store.lock(key) if state.is_main_process else nullcontext():
        state.wait_for_everyone()
        # Whoever held the lock before may have trained this very run.
        if not ((found := store.find(key)) and will_do(found)):
            _make(config, store, key)
        state.wait_for_everyone()
        found = store.find(key)
    assert found is not None
    return found


def _make(config: Config, store: Store, key: str) -> None:
    data = splits.split(config)
    metric = splits.metric_for(config, data.scored or data.train)
    make = _stress if config.stress else _always if config.always else _train
    history, seconds, tables = make(config, data, metric, store, key)
    if hardware.processes().is_main_process:
        record = records.make_record(config, data, metric, history, seconds, tables)
        if record.key != key:
            shutil.rmtree(store.work(key), ignore_errors=True)
            raise MrcError("The data or the encoder changed during training. Run it again.")
        store.put(record, tables)


def _train(config: Config, data: splits.Splits, metric: str, store: Store, key: str) -> Outcome:
    work, tables, seconds = store.work(key), {}, {}
    if config.rounds:
        base, reader = with_weights(config.but(rounds=0), store.results)
        reader.config = config
        if config.control:
            steps = run(config.but(control=False), store.results).table("rounds").steps.tolist()
            trained = control(reader, data.train, steps, config, work)
        else:
            rounds = self_train(reader, data.train, data.pool, config, work)
            trained = [each.history for each in rounds if each.history]
            seconds["labelling"] = sum(each.labelling.seconds for each in rounds)
            tables = {
                "pool": records.audit(data, rounds, metric),
                "rounds": records.steps_of(rounds),
            }
        history = History(
            losses=base.record.losses + [loss for each in trained for loss in each.losses],
            seconds=base.record.seconds["training"] + sum(each.seconds for each in trained),
            tokens=base.record.tokens + sum(each.tokens for each in trained),
        )
    else:
        reader = Reader.untrained(config, data.train)
        log.info(
            "Training %s on %d questions.",
            config.encoder if config.model == "reader" else config.model,
            len(data.train),
        )
        history = train(reader, data.train, config, Checkpoint(work / "training.safetensors"))

    began = perf_counter()
    answers = hardware.spread(reader.predict, data.scored)
    seconds |= {"training": history.seconds, "scoring": perf_counter() - began}
    tables["answers"] = records.marked(data.scored, answers, metric)
    if hardware.processes().is_main_process:
        weights.put(key, reader)
    return history, seconds, tables


def _always(config: Config, data: splits.Splits, metric: str, store: Store, key: str) -> Outcome:
    """The same answer to every question, which shows what a score is worth."""
    kind: Kind = "yes" if config.always == "yes" else "none"
    answers = [Answer(TEXTS[kind], kind, None, None, 1.0)] * len(data.scored)
    return History(), {"training": 0.0}, {"answers": records.marked(data.scored, answers, metric)}


def _stress(config: Config, data: splits.Splits, metric: str, store: Store, key: str) -> Outcome:
    """Put the reader of the same config without `stress` through the robustness trials."""
    plan = robustness.plan(config, data)
    base, reader = with_weights(config, store.results)
    began = perf_counter()
    trials = robustness.trials(reader, config, plan)
    lines = [records.stressed(trial, reader, base.answers, metric) for trial in trials]
    seconds = base.record.seconds | {"scoring": perf_counter() - began}
    tables = {"answers": base.answers[: config.stress], "stress": pd.concat(lines)}
    return History(tokens=base.record.tokens), seconds, tables


@contextmanager
def _explained() -> Iterator[None]:
    """Say what to do when the machine runs out of something."""
    try:
        yield
    except (OSError, SafetensorError) as error:
        if getattr(error, "errno", None) != errno.ENOSPC and "No space left" not in str(error):
            raise
        raise MrcError(
            "The disk is full. Free some space, or move the results folder or MRC_CACHE, and run "
            "it again: training resumes from its last checkpoint."
        ) from error
    except (RuntimeError, MemoryError) as error:
        full = isinstance(error, MemoryError | torch.OutOfMemoryError)
        if not (full or should_reduce_batch_size(error)):
            raise
        raise MrcError(
            "Out of memory. Raise `accumulation`, which splits each batch and keeps its size, or "
            "lower `window` or `crop`."
        ) from error
