"""Self-training: Algorithms 1 and 2 of the fusion paper."""

import copy
import heapq
import logging
import math
import random
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

from pydantic import TypeAdapter

from mrclib.answer import Answer
from mrclib.checkpoint import Checkpoint, History
from mrclib.config import Config
from mrclib.data.examples import Example, Kind, Span
from mrclib.hardware import spread
from mrclib.paths import write_whole
from mrclib.reader import Reader
from mrclib.training import train

log = logging.getLogger(__name__)


@dataclass
class Labelling:
    """A model's answers to the whole pool, and the time that they took."""

    answers: list[Answer]
    seconds: float


@dataclass
class Round:
    labelling: Labelling
    #: The ids of the questions whose answers became pseudo-labels.
    kept: set[str]
    #: None where the round had nothing to train on.
    history: History | None = None


def pseudo_label(
    pool: Sequence[Example], answers: Sequence[Answer], threshold: float | Mapping[Kind, float]
) -> list[Example]:
    """Algorithm 2: the questions answered confidently enough, labelled with those answers."""
    kept: list[Example] = []
    for example, answer in zip(pool, answers, strict=True):
        least = threshold[answer.kind] if isinstance(threshold, Mapping) else threshold
        if answer.confidence >= least:
            spans = [Span(text=answer.text, start=answer.start)] if answer.text else []
            kept.append({**example, "kind": answer.kind, "answers": spans})
    return kept


def balanced(answers: Sequence[Answer], labelled: Sequence[Example]) -> dict[Kind, float]:
    """A threshold for each kind, which keeps half the pool in the labelled questions' mix."""
    counts, thresholds = Counter(example["kind"] for example in labelled), {}
    for kind in {answer.kind for answer in answers}:
        quota = round(len(answers) / 2 * counts[kind] / len(labelled))
        surest = heapq.nlargest(quota, (each.confidence for each in answers if each.kind == kind))
        thresholds[kind] = min(surest, default=math.inf)
    return thresholds


def self_train(
    reader: Reader,
    labelled: Sequence[Example],
    pool: Sequence[Example],
    config: Config,
    work: Path | None = None,
) -> list[Round]:
    """Algorithm 1 from its second line: `reader` is M0, and is trained in place.

    With a `work` folder, a killed run resumes within its round.
    """
    rounds, train_round = [], _trainer(reader, config, work)
    for number in range(1, config.rounds + 1):
        labelling = _label(reader, pool, work and work / f"round {number}.json")
        kept = _select(pool, labelling.answers, labelled, config)
        log.info("Round %d keeps %d of %d pseudo-labels.", number, len(kept), len(pool))
        rounds.append(Round(labelling, {example["id"] for example in kept}))
        # Training on "no answer" alone would teach the reader never to answer again.
        if all(example["kind"] == "none" for example in kept):
            log.info("None of them gives an answer, so self-training stops here.")
            break
        examples = kept + _rehearsed(labelled, len(kept), config, number)
        rounds[-1].history = train_round(number, examples, steps=None, epochs=config.round_epochs)
    return rounds


def _select(
    pool: Sequence[Example], answers: Sequence[Answer], labelled: Sequence[Example], config: Config
) -> list[Example]:
    by_kind = config.selection == "balanced"
    return pseudo_label(pool, answers, balanced(answers, labelled) if by_kind else config.threshold)


def _rehearsed(
    labelled: Sequence[Example], kept: int, config: Config, number: int
) -> list[Example]:
    """The labelled questions that a round trains on. Algorithm 1 has none."""
    if config.keep_labelled:
        return list(labelled)
    count = min(kept, len(labelled)) if config.rehearse else 0
    return random.Random(config.seed + number).sample(list(labelled), count)


def control(
    reader: Reader,
    labelled: Sequence[Example],
    steps: Sequence[int],
    config: Config,
    work: Path | None = None,
) -> list[History]:
    """The same rounds, of the same numbers of steps, on the labelled questions alone."""
    train_round = _trainer(reader, config, work)
    return [train_round(i, labelled, steps=n, epochs=None) for i, n in enumerate(steps, 1) if n]


def _trainer(reader: Reader, config: Config, work: Path | None) -> Callable[..., History]:
    first = copy.deepcopy(reader.model.state_dict()) if config.restart else None
    first_bias = reader.no_bias

    def train_round(number: int, examples: Sequence[Example], **length: float | None) -> History:
        if first:
            reader.model.load_state_dict(first)
            reader.no_bias = first_bias
        seed, rate = (config.seed + 1000 * number) % 2**32, config.learning_rate * config.round_rate
        settings = config.but(seed=seed, learning_rate=rate, prolong=1, **length)
        checkpoint = Checkpoint(work / f"round {number}.safetensors") if work else None
        return train(reader, examples, settings, checkpoint)

    return train_round


def _label(reader: Reader, pool: Sequence[Example], saved: Path | None) -> Labelling:
    codec = TypeAdapter(Labelling)
    if saved and saved.exists():
        return codec.validate_json(saved.read_bytes())
    began = perf_counter()
    labelling = Labelling(spread(reader.predict, pool), perf_counter() - began)
    if saved:
        texts = {"answers": {"__all__": {"question", "context"}}}
        write_whole(saved, codec.dump_json(labelling, exclude=texts).decode())
    return labelling
