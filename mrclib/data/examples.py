"""The example that every later stage sees, and the rules that make one from a raw record."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, NamedTuple, TypedDict

from mrclib.errors import BadInput

if TYPE_CHECKING:
    import datasets

log = logging.getLogger(__name__)

Kind = Literal["span", "yes", "no", "none"]

YES_NO: dict[str, Kind] = {
    **{"yes": "yes", "true": "yes", "是": "yes", "是的": "yes"},
    **{"no": "no", "false": "no", "否": "no", "不是": "no"},
}
_LATIN = re.compile("[0-9A-Za-z]{2}")


class Span(TypedDict):
    """A reference answer. `start` is None unless the passage holds `text` at that offset."""

    text: str
    start: int | None


class Example(TypedDict):
    """A question. The first reference decides `kind`, which is None when it is unlabelled."""

    id: str
    question: str
    context: str
    kind: Kind | None
    answers: list[Span]


class Record(NamedTuple):
    """A question as its file gives it, before any repair."""

    place: str
    id: str
    question: str
    context: str
    references: list[Span] | None  # None: unlabelled
    kind: Kind | None  # only where the file states it


def build(records: Iterable[Record], name: str) -> list[Example]:
    """Check and repair the records of the file `name`, and say once what was done."""
    examples: list[Example] = []
    places: dict[str, str] = {}
    notes: defaultdict[str, list[str]] = defaultdict(list)
    for position, record in enumerate(records, 1):
        key = record.id or f"question-{position}"
        if key in places:
            raise BadInput(
                f"{record.place}: the id {key!r} is already used at {places[key]}. "
                "Predictions are keyed by id, so each question needs its own."
            )
        places[key] = record.place
        example, found = _example(key, record)
        examples.append(example)
        for note in found:
            notes[note].append(key)
    if not examples:
        raise BadInput("there are no questions in it")

    unlabelled = [example["id"] for example in examples if example["kind"] is None]
    if 0 < len(unlabelled) < len(examples):
        notes["unlabelled among labelled questions"] = unlabelled
    if all(example["kind"] == "none" for example in examples):
        notes["every answer is blank, which means unanswerable"] = list(places)
    if notes:
        counts = "; ".join(f"{note}: {count(ids)}" for note, ids in notes.items())
        log.warning("%s (questions: %d). %s", name, len(examples), counts)
    return examples


def count(ids: list[str]) -> str:
    """How many ids there are, and the first few, for a message."""
    return f"{len(ids)} ({', '.join(ids[:3])}{', ...' if len(ids) > 3 else ''})"


def _example(key: str, record: Record) -> tuple[Example, list[str]]:
    if not record.question.strip():
        raise BadInput(f"{record.place}: the question is blank")
    notes = [] if record.context.strip() else ["blank passage"]
    references = record.references
    if not references and record.kind in ("yes", "no", "none"):
        references = [] if record.kind == "none" else [Span(text=record.kind, start=None)]

    kind: Kind | None = None if references is None else "none"
    answers = []
    for index, reference in enumerate(references or []):
        first = index == 0
        its_kind, answer, note = _repair(reference, record.context, first and record.kind == "span")
        answers.append(answer)
        if first:
            kind = its_kind
        if its_kind == "span" and answer["start"] is None:
            note = (
                "answer not in the passage, so scored but not trained on"
                if first
                else "a further reference not in the passage"
            )
        if note and note not in notes:
            notes.append(note)
    if record.kind not in (None, kind):
        raise BadInput(f"{record.place}: the kind is {record.kind!r}, but the answer disagrees")
    # CAIL's scorer needs an empty reference that stands beside others.
    if not any(answer["text"] for answer in answers):
        answers = []
    example = Example(
        id=key, question=record.question, context=record.context, kind=kind, answers=answers
    )
    return example, notes


def _repair(reference: Span, context: str, is_span: bool) -> tuple[Kind, Span, str]:
    """A reference's kind, its clean form, and what the user should hear of it."""
    raw, start = reference["text"], reference["start"]
    text = raw.strip()
    if not text:
        note = "an offset but no text, read as no answer" if start else ""
        return "none", Span(text="", start=None), note
    if start is not None:
        padding = len(raw) - len(raw.lstrip())
        for at in (start + padding, start):
            if context.startswith(text, at):
                return "span", Span(text=text, start=at), "" if text == raw else "spaces trimmed"

    found = [match.start() for match in re.finditer(f"(?={re.escape(text)})", context)]
    words = [at for at in found if _whole(context, at) and _whole(context, at + len(text))]
    kind = YES_NO.get(text.lower().rstrip(".。!！"))
    # An offset, even a wrong one, says that the labeller pointed at the passage.
    if kind and not is_span and (start is None or not words):
        doubt = "read as yes/no, though the passage has the word" if words else ""
        return kind, Span(text=kind.upper(), start=None), doubt if text.isascii() else ""
    # Text pasted from the web has no-break spaces and line breaks where one would type a space.
    if not found and start is None and (loose := re.search(_any_spacing(text), context)):
        return "span", Span(text=loose[0], start=loose.start()), "spacing taken from the passage"
    if not found:
        return "span", Span(text=text, start=None), ""
    if start is None:
        found = words or found
        note = "no offset and several occurrences, so the first is taken" if found[1:] else ""
        return "span", Span(text=text, start=found[0]), note
    at = min(found, key=lambda at: (start not in _lengths(context[:at]), abs(at - start)))
    return "span", Span(text=text, start=at), "offset repaired"


def _any_spacing(text: str) -> str:
    return r"\s+".join(map(re.escape, text.split()))


def _whole(context: str, at: int) -> bool:
    """False inside a Latin word or a number, so that 80 is not found in 1980."""
    return at == 0 or not _LATIN.match(context, at - 1)


def _lengths(text: str) -> set[int]:
    """The length of `text` as labelling tools count: in UTF-16 or UTF-8, CRLF as one or two."""
    return {
        length
        for form in (text, text.replace("\r\n", "\n"))
        for length in (len(form), len(form.encode("utf-16-le")) // 2, len(form.encode("utf-8")))
    }


def to_dataset(examples: Iterable[Example]) -> "datasets.Dataset":
    """The examples as a `datasets.Dataset`, with the same features whatever they hold."""
    import datasets  # slow to import

    text = datasets.Value("string")
    answers = datasets.List({"text": text, "start": datasets.Value("int64")})
    features = datasets.Features(id=text, question=text, context=text, kind=text, answers=answers)
    rows = [dict(example) for example in examples]
    columns = {column: [row[column] for row in rows] for column in features}
    return datasets.Dataset.from_dict(columns, features=features)
