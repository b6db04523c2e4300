"""A model with its tokenizer and settings: questions in, answers out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, overload

import torch

from mrclib import hardware, registry, saving
from mrclib.answer import TEXTS, Answer
from mrclib.config import Config
from mrclib.data.examples import Example, Kind
from mrclib.data.tokens import Item, Vocabulary
from mrclib.data.windows import YES, Cutter, Window, promising
from mrclib.decoding import Candidate, Evidence, Floats
from mrclib.errors import BadInput
from mrclib.models.model import Model
from mrclib.progress import progress

MAX_CHARACTERS = 1_000_000
QUESTIONS_AT_ONCE = 128  # Only this many questions' scores are ever in memory.
TOKENS_AT_ONCE = {"cpu": 4096, "mps": 8192, "cuda": 32768}


@dataclass
class Reader:
    model: Model
    vocabulary: Vocabulary
    config: Config
    #: The kinds of answer that it may give: those that it was trained on.
    kinds: frozenset[Kind]
    #: How far "no" is favoured over "yes". Training sets it under `balance_yes_no`.
    no_bias: float = 0.0

    def __post_init__(self) -> None:
        self.model.to(hardware.device()).eval()

    @classmethod
    def untrained(cls, config: Config, examples: Iterable[Example]) -> "Reader":
        """A pretrained encoder under a new head, for the kinds of answer in `examples`."""
        torch.manual_seed(config.seed)  # Before any layer is made.
        model, vocabulary = registry.lookup("model", config.model).new(config)
        kinds = frozenset(example["kind"] for example in examples if example["kind"])
        return cls(model, vocabulary, config, kinds)

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> "Reader":
        """Open a saved reader. It needs no network, and runs no pickled code."""
        model, vocabulary, config, card = saving.load(Path(folder))
        return cls(model, vocabulary, config, frozenset(card.kinds), card.no_bias)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write to a new or empty folder, or replace a reader saved there before."""
        settings = self.config.model_dump(mode="json")
        card = saving.Card(kinds=sorted(self.kinds), no_bias=self.no_bias, config=settings)
        saving.save(Path(folder), self.model, self.vocabulary, card)

    def cutter(self, length: int) -> Cutter:
        markers = self.model.needs_markers and bool(self.kinds & {"yes", "no"})
        return Cutter(self.vocabulary, length, self.config.overlap, markers)

    @overload
    def answer(self, question: str, context: str) -> Answer: ...
    @overload
    def answer(self, question: str, context: str, top_k: int) -> list[Answer]: ...
    @overload
    def answer(self, question: list[str], context: str | list[str]) -> list[Answer]: ...
    @overload
    def answer(
        self, question: list[str], context: str | list[str], top_k: int
    ) -> list[list[Answer]]: ...
    def answer(
        self, question: str | list[str], context: str | list[str], top_k: int | None = None
    ) -> Answer | list[Answer] | list[list[Answer]]:
        """Answer one question, or a list of them on one passage or on a passage each.

        With `top_k`, each question gets a list of its best answers.
        """
        questions = _as_list(question, 1)
        contexts = _as_list(context, len(questions))
        if len(questions) != len(contexts):
            raise BadInput(f"There are {len(questions)} questions for {len(contexts)} passages.")
        if not all(text.strip() for text in questions):
            raise BadInput("A question is empty.")
        if top_k is not None and top_k < 1:
            raise BadInput("`top_k` must be at least 1.")
        examples = [
            Example(id=str(i), question=q, context=c, kind=None, answers=[])
            for i, (q, c) in enumerate(zip(questions, contexts, strict=True))
        ]
        answers = list(self.rank(examples, top_k)) if top_k else self.predict(examples)
        return answers[0] if isinstance(question, str) else answers

    def predict(self, examples: Iterable[Example]) -> list[Answer]:
        """The best answer to each example, in order. Their labels play no part."""
        return [answers[0] for answers in self.rank(list(examples), 1)]

    def rank(self, examples: Sequence[Example], top_k: int) -> Iterator[list[Answer]]:
        for example in examples:
            if max(len(example["context"]), len(example["question"])) > MAX_CHARACTERS:
                raise BadInput(
                    f"Question {example['id']} or its passage is over the limit of "
                    f"{MAX_CHARACTERS:,} characters. Split the passage."
                )
        with progress(total=len(examples), desc="Answering") as bar:
            for at in range(0, len(examples), QUESTIONS_AT_ONCE):
                chunk = examples[at : at + QUESTIONS_AT_ONCE]
                items = self.vocabulary.encode(chunk)
                for example, item, evidence in zip(chunk, items, self.read(items), strict=True):
                    kinds = self.kinds if len(item.passage.ids) else ()
                    best = evidence.best(kinds, self.config, top_k)
                    yield [_as_answer(candidate, example, item) for candidate in best]
                bar.update(len(chunk))

    def read(self, items: Sequence[Item]) -> list[Evidence]:
        """Gather the scores of each item's windows."""
        cutter = self.cutter(self.config.window)
        evidence = {id(item): Evidence(len(item.passage.ids)) for item in items}
        windows = [
            w for item in items for w in promising(cutter.slide(item), self.config.skip_below)
        ]
        for window, passage_start, scores in self.score(windows):
            scores[YES:] += [[-self.no_bias / 4], [self.no_bias / 4]]  # Over two ends of each.
            evidence[id(window.item)].add(window, passage_start, scores)
        return [evidence[id(item)] for item in items]

    @torch.no_grad()
    def score(self, windows: Sequence[Window]) -> Iterator[tuple[Window, int, Floats]]:
        """Each window, where its passage starts, and its scores, in batches of like length."""
        self.model.eval()
        cutter, device = self.cutter(self.config.window), hardware.device()
        ordered = sorted(windows, key=lambda each: len(each.question) + each.end - each.begin)
        size = max(1, TOKENS_AT_ONCE.get(device.type, 8192) // cutter.length)
        groups = [ordered[at : at + size] for at in range(0, len(ordered), size)]
        batches = (cutter.batch(group).to(device) for group in groups)
        # No score is fetched until the last batch is under way, so a card is never left waiting.
        found = [(batch.passage_starts, self.model.scores(batch)) for batch in batches]
        for group, (starts, scores) in zip(groups, found, strict=True):
            yield from zip(group, starts, scores.float().cpu().numpy(), strict=True)


def _as_list(texts: str | Iterable[str], count: int) -> list[str]:
    many = isinstance(texts, Iterable) and not isinstance(texts, str)
    found: list[Any] = list(texts) if many else [texts] * count
    if not all(isinstance(text, str) for text in found):
        raise BadInput("Every question and passage must be text.")
    return found


def _as_answer(candidate: Candidate, example: Example, item: Item) -> Answer:
    """A span is a slice of the original passage, never a decoding of token ids."""
    question, context = example["question"], example["context"]
    if candidate.kind != "span":
        text = TEXTS[candidate.kind]
        return Answer(text, candidate.kind, None, None, candidate.confidence, question, context)
    start = int(item.passage.offsets[candidate.first, 0])
    raw = context[start : item.passage.offsets[candidate.last, 1]]
    text = raw.strip() or raw  # Some tokenizers count the space before a word as part of it.
    start += raw.index(text)
    return Answer(text, "span", start, start + len(text), candidate.confidence, question, context)
