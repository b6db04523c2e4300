"""A comparison in words. They are computed, so they stay true when the runs change."""

from collections import defaultdict
from typing import Any

import pandas as pd
from IPython.display import Markdown

from mrclib.study.claims import LEAST_SEEDS
from mrclib.study.layout import title
from mrclib.study.tables import escape_markdown


def in_words(table: pd.DataFrame) -> Markdown:
    """What a table from `summaries.compare` shows, for each data set."""
    paragraphs = []
    for data, rows in table.groupby("data", sort=False):
        groups = defaultdict(list)
        for row in rows[rows.gain.notna()].to_dict("records"):
            for finding in _findings(row):
                groups[finding].append(row["row"])
        runs = "runs" if rows.profile.iloc[0] == "paper" else "short runs"
        if groups:
            paragraphs.append(f"**What these {runs} show on {escape_markdown(title(str(data)))}**")
        paragraphs += [f"- {_listed(*names)} {finding}." for finding, names in groups.items()]
    return Markdown("\n\n".join(paragraphs) or "No row and its baseline have both run.")


def _listed(*rows: str) -> str:
    """In bold, since a row's name is often a phrase itself."""
    *others, last = (f"**{escape_markdown(row)}**" for row in rows)
    return f"{', '.join(others)} and {last}" if others else last


def _findings(row: dict[Any, Any]) -> list[str]:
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
