"""Tables as people read them: in a notebook, and as CSV, Markdown and LaTeX."""

import html
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from mrclib.paths import write_whole
from mrclib.study import csvs, layout

LATEX = {"ε": r"$\varepsilon$", "±": r"$\pm$", "→": r"$\to$", "\\": r"\textbackslash{}"}
LATEX |= {"~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "[": "{[}", "]": "{]}"}
LATEX |= {each: f"${each}$" for each in "<>|"} | {each: f"\\{each}" for each in "&%$#_{}"}


@dataclass
class Shown:
    """A frame of numbers with its caption. `frame` is what the CSV file holds."""

    frame: pd.DataFrame
    caption: str

    def _parts(self, escape: Callable[[str], str]) -> Iterator[tuple[str, pd.DataFrame, str]]:
        for title, table, notes in layout.parts(self.frame):
            heading = f"{title}. {self.caption}" if title else self.caption
            table = table.map(escape).rename(columns=lambda name: escape(str(name)))
            yield escape(heading), table, escape(" ".join(notes))

    def markdown(self) -> str:
        blocks = []
        for heading, table, notes in self._parts(escape_markdown):
            text = table.map(_unbroken).to_markdown(index=False, disable_numparse=True)
            blocks += [heading and f"**{heading}**", text, notes and f"<sub>{notes}</sub>"]
        return "\n\n".join(filter(None, blocks)) + "\n"

    def latex(self) -> str:
        """A `table` environment for each data set. It needs the booktabs package."""
        return "\n".join(
            table.style.hide(axis="index").to_latex(caption=f"{heading} {notes}", hrules=True)
            for heading, table, notes in self._parts(_escape_latex)
        )

    def save(self, stem: Path) -> None:
        csvs.write(Path(f"{stem}.csv"), self.frame)
        write_whole(Path(f"{stem}.md"), self.markdown())
        write_whole(Path(f"{stem}.tex"), self.latex())

    def _repr_markdown_(self) -> str:
        return self.markdown()

    def __repr__(self) -> str:
        return "\n\n".join(
            f"{heading}\n{table.to_string(index=False)}\n{notes}"
            for heading, table, notes in self._parts(str)
        )


def _unbroken(cell: str) -> str:
    """A narrow page may wrap words, but not a score or an interval."""
    return cell if re.search(r"[^\W\d]", cell) else cell.replace(" ", "\N{NO-BREAK SPACE}")


def _escape_latex(text: str) -> str:
    return "".join(LATEX.get(letter, letter) for letter in text)


def escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_|$\[\]])", r"\\\1", html.escape(" ".join(text.split()), quote=False))
