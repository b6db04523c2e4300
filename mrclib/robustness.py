"""Harder tests of a trained reader: a distracting sentence, an attack, and other domains."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from mrclib.adversarial import Perturber
from mrclib.answer import Answer
from mrclib.config import Config
from mrclib.data import benchmarks, scimeta, splits
from mrclib.data.distractors import distract
from mrclib.data.examples import Example
from mrclib.data.files import read_once
from mrclib.data.text import is_chinese
from mrclib.data.windows import Batch
from mrclib.models.model import Model
from mrclib.reader import Reader
from mrclib.training import objective, train

RADII = (0.03, 0.1, 0.3)
DOMAINS = ("drcd", "cail2019", "scimeta")
ADAPTING_EPOCHS = 2
ATTACKED_AT_ONCE = 16


class Trial(NamedTuple):
    name: str
    examples: list[Example]
    answers: list[Answer]
    #: The same questions as they were, where the trial changes familiar ones.
    originals: Sequence[Example] = ()
    #: The scorer, where it is not the reader's own.
    metric: str | None = None


class Attacked(Model):
    """A model whose every window is moved by FGM's step away from its gold label."""

    def __init__(self, reader: Reader) -> None:
        super().__init__()
        self.model, self.needs_markers, self.epsilon = reader.model, reader.model.needs_markers, 0.0
        self.unit = Perturber(reader.config.but(norm="example")).unit
        self.directions: dict[bytes, Tensor] = {}  # Found once, for all the radii.

    def loss(self, batch: Batch, delta: Tensor | None = None) -> Tensor:
        return self.model.loss(batch, delta)

    def scores(self, batch: Batch, delta: Tensor | None = None) -> Tensor:
        key = torch.cat([batch.ids, batch.labels], 1).cpu().numpy().tobytes()
        if key not in self.directions:
            with torch.enable_grad():
                target = objective(self.model, batch)
                self.directions[key] = self.unit(target.gradient(target.zeros()))
        return self.model.scores(batch, self.epsilon * self.directions[key])


def attack(
    reader: Reader, examples: Sequence[Example], radii: Sequence[float] = RADII
) -> dict[float, list[Answer]]:
    """The answers under an attack of each length."""
    answers: dict[float, list[Answer]] = {radius: [] for radius in radii}
    for at in range(0, len(examples), ATTACKED_AT_ONCE):
        model = Attacked(reader)
        for radius in radii:
            model.epsilon = radius
            chunk = examples[at : at + ATTACKED_AT_ONCE]
            answers[radius] += replace(reader, model=model).predict(chunk)
    return answers


def _spans(examples: list[Example]) -> list[Example]:
    return [each for each in examples if each["kind"] == "span"]


def _distracted(config: Config, data: splits.Splits) -> list[tuple[Example, Example]]:
    """Questions before and after a distractor is added."""
    if config.data == "squad2" and not splits.is_embedded(config):
        every = {each["id"]: each for each in read_once(benchmarks.locate_addsent())}
        # A changed question's id is the original's, with a suffix. The last of each is taken.
        changed = {name.partition("-")[0]: each for name, each in every.items() if "-" in name}
        unseen = splits.without(
            [every[name] for name in changed], data.train + data.hidden, "AddSent"
        )
        return [
            (each, {**changed[each["id"]], "id": each["id"]})
            for each in splits.sample(unseen, None)
        ]
    originals = {each["id"]: each for each in data.scored}
    return [(originals[each["id"]], each) for each in distract(data.scored)]


class Plan(NamedTuple):
    """The questions of each trial, at most `config.stress` of them."""

    distracted: list[tuple[Example, Example]]
    familiar: list[Example]
    #: Each other domain's questions, and its scorer.
    foreign: dict[str, tuple[list[Example], str]]


def plan(config: Config, data: splits.Splits) -> Plan:
    """It needs no reader, so a missing file is found before one is trained."""
    foreign = {}
    for name in (each for each in DOMAINS if each != config.data and is_chinese(data.scored)):
        if name == "scimeta" or config.split == "embedded":
            dev, metric = scimeta.examples("dev"), "cail"
        else:
            dev = read_once(benchmarks.locate(name, "dev"))
            metric = benchmarks.BENCHMARKS[name].metric
        foreign[name] = splits.sample(_spans(dev), config.stress), metric
    return Plan(_distracted(config, data)[: config.stress], data.scored[: config.stress], foreign)


def trials(reader: Reader, config: Config, plan: Plan) -> Iterator[Trial]:
    """The last one trains `reader` further."""
    changed = [after for _, after in plan.distracted]
    originals = [before for before, _ in plan.distracted]
    yield Trial("distractor", changed, reader.predict(changed), originals)

    for radius, answers in attack(reader, plan.familiar).items():
        yield Trial(f"attack {radius:g}", plan.familiar, answers, plan.familiar)

    for name, (questions, metric) in plan.foreign.items():
        yield Trial(name, questions, reader.predict(questions), metric=metric)
        if name == "scimeta":
            brief = config.but(epochs=ADAPTING_EPOCHS, prolong=1, balance_yes_no=False)
            train(reader, _spans(scimeta.examples("train")), brief)
            yield Trial("scimeta, fine-tuned", questions, reader.predict(questions), metric=metric)
