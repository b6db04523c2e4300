"""What a reader returns."""

import html
from dataclasses import dataclass, field

from mrclib.data.examples import Kind

TEXTS: dict[Kind, str] = {"yes": "YES", "no": "NO", "none": ""}
CHARACTERS_AROUND = 300


@dataclass(frozen=True)
class Answer:
    """For a span, `text` is `context[start:end]`. The other kinds have no offsets."""

    text: str
    kind: Kind
    start: int | None
    end: int | None
    confidence: float
    question: str = field(default="", repr=False, compare=False)
    context: str = field(default="", repr=False, compare=False)

    def to_dict(self) -> dict[str, str | float | None]:
        return {
            name: getattr(self, name) for name in ("text", "kind", "start", "end", "confidence")
        }

    def _repr_html_(self) -> str:
        """In a notebook: the question, the answer, and the answer marked in its passage."""
        start, end = self.start or 0, self.end or 0
        left, right = max(0, start - CHARACTERS_AROUND), end + CHARACTERS_AROUND
        before = "…" * (left > 0) + self.context[left:start]
        after = self.context[end:right] + "…" * (right < len(self.context))
        marked = f"<mark>{_escape(self.text)}</mark>" if self.kind == "span" else ""
        return (
            f"<p><b>{_escape(self.question)}</b><br>{_escape(self.text) or '<i>no answer</i>'} "
            f"<small>({self.kind}, confidence {self.confidence:.2f})</small></p>"
            f"<blockquote>{_escape(before)}{marked}{_escape(after)}</blockquote>"
        )


def _escape(text: str) -> str:
    # Jupyter typesets whatever stands between two dollar signs in one element.
    return html.escape(text).replace("$", "<span>$</span>")
