"""How a frame of numbers is laid out for reading: a few columns of text, and notes."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from mrclib.data.benchmarks import BENCHMARKS
from mrclib.study import timing

GAIN = "F1 gain [95%]"
UNPAIRED = "needs the baseline's runs"
FEW_SEEDS = {
    1: "* One seed in common: the gain is that seed's, and its interval leaves out seeds' luck.",
    2: "** Two seeds in common say little of their spread, so the interval is wide.",
}
# What is the same on every line is said once, in a note.
SAID_ONCE = {"encoder": "Encoder: {}.", "over": "Gains are over: {}."}


class Part(NamedTuple):
    """One data set's share of a table."""

    title: str
    table: pd.DataFrame
    notes: list[str]


def title(data: str) -> str:
    return BENCHMARKS[data].title if data in BENCHMARKS else data


def count_seeds(count: float) -> str:
    return f"{count:.0f} seed{'s' * (count > 1)}"


def parts(frame: pd.DataFrame) -> Iterator[Part]:
    if frame.empty:
        yield Part("", pd.DataFrame({"result": ["not run"]}), [])
        return
    for data, lines in frame.groupby("data", sort=False) if "data" in frame else [("", frame)]:
        table, notes = _comparison(lines) if "against" in lines else (_plain(lines), [])
        table = table.drop(columns="data", errors="ignore").loc[:, lambda t: (t != "").any()]
        for name, note in SAID_ONCE.items():
            if name in table and len(values := set(table[name]) - {""}) == 1:
                table, notes = table.drop(columns=name), [note.format(*values), *notes]
        yield Part(title(str(data)), table, notes)


def _number(value: Any, style: str = ".1f") -> str:
    if pd.isna(value):
        return ""
    return format(value, style) if isinstance(value, float) else str(value)


def _scores(line: dict[Any, Any], prefix: str, style: str = ".1f") -> str:
    scores = (_number(line.get(prefix + name), style) for name in ("em", "f1"))
    return " / ".join(filter(None, scores))


def gain(line: dict[Any, Any]) -> str:
    if pd.isna(line["gain"]):
        return ""
    # An end keeps its sign even at -0.0, since the verdict turns on it.
    return "{gain:+z.1f} [{gain_low:+.1f}, {gain_high:+.1f}]".format(**line)


def _plain(frame: pd.DataFrame) -> pd.DataFrame:
    if "gain_low" in frame:
        frame = frame.assign(gain=[gain(each) for each in frame.to_dict("records")])
        frame = frame.drop(columns=["gain_low", "gain_high"]).rename(columns={"gain": GAIN})
    return frame.astype(object).map(_number)


def _comparison(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """A table from `summaries.compare`."""
    seeds = sorted({seed for each in frame.seeds for seed in each.split()}, key=int)
    papers = frame.filter(["paper_em", "paper_f1"]).fillna(0)
    style = ".1f" if papers.equals(papers.round(1)) else ".2f"  # As many decimals as it gave.
    machine = timing.usual(frame.hardware)
    lines = [_line(each, seeds, style, machine) for each in frame.to_dict("records")]
    notes = []
    if seeds:
        fewer = any(0 < len(each.split()) < len(seeds) for each in frame.seeds)
        notes.append(
            f"Seed numbers: {', '.join(seeds)}{'; a row with fewer has the first' * fewer}."
        )
    if frame.f1_sd.notna().any():
        notes.append("± is F1's standard deviation over seeds.")
    size = frame.questions.max() if "questions" in frame and "trial" not in frame else None
    count = "" if pd.isna(size) else f", {size:,.0f} questions"
    notes.append(f"Split: {frame.split.iloc[0]}{count}.")
    if "trial" in frame:
        notes.append("Where there is an F1 before, a gain is a smaller fall from it.")
    if machine:
        notes.append(f"Minutes of training on: {machine}.")
    if others := sorted(set(frame.hardware) - {"", machine}):
        notes.append(f"† Not comparable, as it was timed on: {'; '.join(others)}.")
    if "shipped_f1" in frame:
        notes.append('"Shipped" is the runs that came with mrclib, for the seeds that both have.')
    notes += [note for n, note in FEW_SEEDS.items() if n in list(frame.get("paired_seeds", []))]
    return pd.DataFrame(lines), notes


def _line(each: dict[Any, Any], seeds: list[str], paper_style: str, machine: str) -> dict[str, str]:
    line = {name: each[name] for name in ("trial", "row", "encoder") if name in each}
    if "trial" in each:
        line["questions"] = _number(each.get("questions"), ".0f")
        line["F1 before"] = _number(each.get("clean"))
    spread = "" if pd.isna(each["f1_sd"]) else f" ± {each['f1_sd']:.1f}"
    paired, own = each.get("paired_seeds"), each["seeds"].split()
    which = "" if own == seeds[: len(own)] else f" ({', '.join(own)})"
    lead = gain(each) + ("*" * int(paired) if paired in FEW_SEEDS else "")
    if not lead and each["against"] and own:
        lead = UNPAIRED
    return line | {
        "paper EM / F1": _scores(each, "paper_", paper_style),
        "shipped EM / F1": _scores(each, "shipped_"),
        "EM / F1": "; ".join(filter(None, (_scores(each, "") + spread, each["status"]))),
        "over": each["against"] if lead or pd.notna(each.get("paper_gain")) else "",
        "paper gain": _number(each.get("paper_gain"), "+z.1f"),
        GAIN: lead,
        "detectable": _number(each["detectable"]),
        "seeds": f"{len(own)}{which}" if own else "",
        "minutes": _number(each["minutes"]) + "†" * (each["hardware"] not in ("", machine)),
    }
