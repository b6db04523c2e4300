"""A comparison in words. They are computed, so they stay true when the runs change."""

from collections import defaultdict
from collections.abc import Iterator

import pandas as pd
from IPython.display import Markdown

from mrclib.study.claims import LEAST_SEEDS
from mrclib.study.layout import title
from mrclib.study.tables import escape_markdown


def in_words(table: pd.DataFrame) -> Markdown:
    """What a table from `summaries.compare` or `summaries.robustness` shows, for each data set."""
    paragraphs = []
    for data, rows in table.groupby("data", sort=False):
        groups = defaultdict(list)
        for name, lines in rows[rows.gain.notna()].groupby("row", sort=False):
            found = _in_trials(lines) if "trial" in lines else _findings(lines.iloc[0])
            for finding in found:
                groups[finding].append(str(name))
        runs = "runs" if rows.profile.iloc[0] == "paper" else "short runs"
        if groups:
            paragraphs.append(f"**What these {runs} show on {escape_markdown(title(str(data)))}**")
        paragraphs += [f"- {_listed(*names)} {finding}." for finding, names in groups.items()]
    return Markdown("\n\n".join(paragraphs) or "No row and its baseline have both run.")


def _listed(*rows: str) -> str:
    """In bold, since a row's name is often a phrase itself."""
    *others, last = (f"**{escape_markdown(row)}**" for row in rows)
    return f"{', '.join(others)} and {last}" if others else last


def _in_trials(lines: pd.DataFrame) -> Iterator[str]:
    """One row's findings. Each names its trials, or counts them if they are the most."""
    groups = defaultdict(list)
    for _, line in lines.iterrows():
        for finding in _findings(line):
            groups[finding].append(line.trial)
    for finding, trials in groups.items():
        if len(trials) == len(lines):
            yield f"{finding} in every trial"
        elif len(trials) > len(lines) / 2:
            yield f"{finding} in {len(trials)} of the {len(lines)} trials"
        else:
            yield f"{finding} in {_listed(*trials)}"


def _findings(row: pd.Series) -> list[str]:
    """In the past tense, which is the same for one row as for several."""
    if row["paired_seeds"] < LEAST_SEEDS:
        return ["had too few seeds to judge"]
    low, high, claimed = row["gain_low"], row["gain_high"], row.get("paper_gain")
    found = "beat" if low > 0 else "lost to" if high < 0 else "could not be told apart from"
    findings = [f"{found} {_listed(row['against'])}"]
    # Only a run at the paper's scale speaks to the paper's own figure.
    if row["profile"] == "paper" and pd.notna(claimed) and not low <= claimed <= high:
        findings.append("had an interval that leaves out the paper's gain")
    return findings
