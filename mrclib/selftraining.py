"""Self-training: Algorithms 1 and 2 of the fusion paper."""

import copy
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

from pydantic import TypeAdapter

from mrclib.answer import Answer
from mrclib.checkpoint import Checkpoint, History
from mrclib.config import Config
from mrclib.data.examples import Example, Span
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
    #: None where the round had nothing to train on.
    history: History | None


def pseudo_label(
    pool: Sequence[Example], answers: Sequence[Answer], threshold: float
) -> list[Example]:
    """Algorithm 2: the questions answered confidently enough, labelled with those answers."""
    return [
        {
            **example,
            "kind": answer.kind,
            "answers": [Span(text=answer.text, start=answer.start)] if answer.text else [],
        }
        for example, answer in zip(pool, answers, strict=True)
        if answer.confidence >= threshold
    ]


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
    first = copy.deepcopy(reader.model.state_dict()) if config.restart else None
    rounds, first_bias = [], reader.no_bias
    for number in range(1, config.rounds + 1):
        labelling = _label(reader, pool, work and work / f"round {number}.json")
        examples = pseudo_label(pool, labelling.answers, config.threshold)
        log.info("Round %d keeps %d of %d pseudo-labels.", number, len(examples), len(pool))
        # Training on "no answer" alone would teach the reader never to answer again.
        if all(example["kind"] == "none" for example in examples):
            log.info("None of them gives an answer, so self-training stops here.")
            rounds.append(Round(labelling, None))
            break
        if first:
            reader.model.load_state_dict(first)
            reader.no_bias = first_bias
        if config.keep_labelled:
            examples += labelled
        seed = (config.seed + 1000 * number) % 2**32
        settings = config.but(seed=seed, steps=None, epochs=config.round_epochs)
        checkpoint = Checkpoint(work / f"round {number}.safetensors") if work else None
        rounds.append(Round(labelling, train(reader, examples, settings, checkpoint)))
    return rounds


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
