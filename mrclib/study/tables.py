"""Tables as people read them: in a notebook, and as CSV, Markdown and LaTeX."""

import html
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from mrclib.paths import write_whole
from mrclib.study import csvs

LATEX = {"ε": r"$\varepsilon$", "±": r"$\pm$", "\\": r"\textbackslash{}"}
LATEX |= {"~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "[": "{[}", "]": "{]}"}
LATEX |= {each: f"${each}$" for each in "<>|"} | {each: f"\\{each}" for each in "&%$#_{}"}


def _number(value: Any, style: str = ".1f") -> str:
    if pd.isna(value):
        return ""
    return format(value, style) if isinstance(value, float) else str(value)


def _comparison(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The numbers from `summaries.compare` in a few columns, and the notes that go under them."""
    lines = []
    for each in frame.to_dict("records"):
        line = {name: each[name] for name in ("data", "trial", "row", "encoder") if name in each}
        if "clean" in each:
            line |= {
                "questions": _number(each["questions"], ".0f"),
                "F1 before": _number(each["clean"]),
            }
        if "paper_f1" in each:
            theirs = (_number(each[name], "g") for name in ("paper_em", "paper_f1"))
            line["paper EM / F1"] = " / ".join(filter(None, theirs))
        spread = "" if pd.isna(each["f1_sd"]) else f" ± {each['f1_sd']:.1f}"
        line |= {"EM": _number(each["em"]), "F1": _number(each["f1"]) + spread}
        line["F1"] = "; ".join(filter(None, (line["F1"], each["status"])))
        if not pd.isna(each["gain"]):
            mark = {1: "*", 2: "**"}.get(each["paired_seeds"], "")
            line["F1 gain [95%]"] = "{gain:+.1f} [{gain_low:+.1f}, {gain_high:+.1f}]".format(**each)
            line["F1 gain [95%]"] += mark
            line |= {"over": each["against"], "detectable": _number(each["detectable"])}
        lines.append(line | {"seeds": each["seeds"], "minutes": _number(each["minutes"])})
    table = pd.DataFrame(lines).fillna("")
    last = ["seeds", "minutes"]
    table = table[[*table.columns.drop(last), *last]]
    table = table.loc[:, (table != "").any()]

    ordered = frame.sort_values("f1", key=pd.isna, kind="stable")  # A finished row knows its size.
    notes = [f"{data}: {split}." for data, split in ordered.groupby("data").split.first().items()]
    for name in ("data", "encoder", "over"):  # What is the same on every line is said once.
        if name in table and len(values := set(table[name]) - {""}) == 1:
            table = table.drop(columns=name)
            label = {"encoder": "Encoder:", "over": "Gains are over:"}.get(name)
            notes += [f"{label} {values.pop()}."] if label else []
    if machines := sorted(set(frame.hardware.dropna()) - {""}):
        notes.append(f"Minutes of training on: {'; '.join(machines)}.")
    if frame.f1_sd.notna().any():
        notes.append("± is the standard deviation over seeds.")
    if "paired_seeds" in frame and (frame.paired_seeds == 1).any():
        notes.append("* One seed: the interval covers the choice of passages, not of seeds.")
    if "paired_seeds" in frame and (frame.paired_seeds == 2).any():
        notes.append("** Two seeds in common say little of their spread, so the interval is wide.")
    return table, notes


@dataclass
class Shown:
    """A frame of numbers with its caption. `frame` is what the CSV file holds."""

    frame: pd.DataFrame
    caption: str

    def _readable(self, escape: Callable[[str], str]) -> tuple[pd.DataFrame, str]:
        notes: list[str] = []
        if self.frame.empty:
            table = pd.DataFrame({"result": ["not run"]})
        elif "gain_low" in self.frame:
            table, notes = _comparison(self.frame)
        else:
            table = self.frame.astype(object).map(_number)
        caption = escape(" ".join([self.caption, *notes]))
        return table.map(escape).rename(columns=lambda name: escape(str(name))), caption

    def markdown(self) -> str:
        table, caption = self._readable(_escape_markdown)
        return f"{table.to_markdown(index=False, disable_numparse=True)}\n\n{caption}\n"

    def latex(self) -> str:
        """A `table` environment, which needs the booktabs package."""
        table, caption = self._readable(lambda text: "".join(LATEX.get(c, c) for c in text))
        return table.style.hide(axis="index").to_latex(caption=caption, hrules=True)

    def save(self, stem: Path) -> None:
        csvs.write(Path(f"{stem}.csv"), self.frame)
        write_whole(Path(f"{stem}.md"), self.markdown())
        write_whole(Path(f"{stem}.tex"), self.latex())

    def _repr_markdown_(self) -> str:
        return self.markdown()

    def __repr__(self) -> str:
        table, caption = self._readable(str)
        return f"{table.to_string(index=False)}\n{caption}"


def _escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_|$\[\]])", r"\\\1", html.escape(" ".join(text.split()), quote=False))
