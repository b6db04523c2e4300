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
        for finding, names in groups.items():
            paragraphs.append("- " + escape_markdown(f"{finding}: {'; '.join(names)}."))
    return Markdown("\n\n".join(paragraphs) or "No row and its baseline have both run.")


def _findings(row: dict[Any, Any]) -> list[str]:
    if row["paired_seeds"] < LEAST_SEEDS:
        return ["Too few seeds to judge"]
    low, high, claimed = row["gain_low"], row["gain_high"], row.get("paper_gain")
    found = "Better than" if low > 0 else "Worse than" if high < 0 else "Not told apart from"
    findings = [f"{found} {row['against']}"]
    # Only a run at the paper's scale speaks to the paper's own figure.
    if row["profile"] == "paper" and pd.notna(claimed) and not low <= claimed <= high:
        findings.append("The paper's gain lies outside our interval")
    return findings
