"""Rewrite the README's tables of results from the stored runs."""

import re
import tempfile
from pathlib import Path

import pandas as pd

from mrclib import Study, profiles
from mrclib.study import catalogue, claims, layout, summaries

README = Path(__file__).parents[1] / "README.md"
HEADLINES = {
    ("cmrc2018", "Attention and a BiGRU help"),
    ("cmrc2018", "FGM helps"),
    ("cmrc2018", "FGM beats training twice as long"),
    ("cmrc2018", "FGM loses less to an attack of 0.1"),
    ("cmrc2018", "FGM loses less to a distractor"),
    ("cmrc2018", "PGD helps"),
    ("cail2019", "Fusion beats BERT's span head"),
    ("cail2019", "Fusion beats three losses"),
    ("cail2019", "Fusion beats a pipeline"),
    ("cail2019", "Self-training helps"),
    ("cail2019", "Self-training beats the same extra steps"),
}
BENCHMARKS = ("cmrc2018", "drcd", "cail2019", "squad2")


def findings(study: Study) -> pd.Series:
    chosen = [c for c in catalogue.PARTS + catalogue.FUSION if (c.data, c.text) in HEADLINES]
    grid = study.grids(claims.needed(chosen, catalogue.systems(study.profile)))
    cells = {}
    for line in claims.judge(grid, chosen).to_dict("records"):
        seeds = layout.count_seeds(line["seeds"])
        said = f"**{line['verdict']}**" if line["seeds"] >= claims.LEAST_SEEDS else seeds
        name = f"{line['claim']} ({layout.title(line['data'])})"
        cells[name] = f"{layout.gain(line)}, {said}" if line["seeds"] else "not run"
    return pd.Series(cells).rename_axis("claim")


def scores(study: Study) -> pd.Series:
    bert = profiles.DATA if study.profile == "paper" else {}
    grid = study.grids({data: {"plain": bert.get(data, {})} for data in BENCHMARKS})
    cells = {
        layout.title(row.data): f"{row.em:.1f} / {row.f1:.1f}" if row.seeds else "not run"
        for row in summaries.compare(grid).itertuples()
    }
    return pd.Series(cells).rename_axis("EM / F1")


def rewritten(text: str) -> str:
    with tempfile.TemporaryDirectory() as empty:  # So that only the shipped runs are found.
        laptop = Study(train="never", results=empty)
        studies = {"`laptop`": laptop, "`paper`": laptop.at_full_scale()}
        for make in (findings, scores):
            table = pd.DataFrame({name: make(study) for name, study in studies.items()})
            pattern = rf"^\| {table.index.name} .*?(?=\n\n)"
            lines = table.to_markdown(disable_numparse=True)
            text, count = re.subn(pattern, lines, text, flags=re.MULTILINE | re.DOTALL)
            assert count == 1, f"The README has no table of {make.__name__}."
    return text


def update() -> None:
    README.write_text(rewritten(README.read_text(encoding="utf-8")), encoding="utf-8", newline="\n")
