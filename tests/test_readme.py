import re
import runpy
from pathlib import Path

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")


def test_the_readme_s_tables_are_the_stored_runs():
    rewritten = runpy.run_path(str(ROOT / "tools" / "readme.py"))["rewritten"]
    wrong = re.sub(r"(?m)^\|.*", lambda line: re.sub(r"\d+\.\d\b(?= /|,)", "0", line[0]), README)
    assert wrong != README
    assert rewritten(wrong) == README


def test_its_other_figures_are_those_of_the_docs():
    prose = re.sub(r"(?m)^\|.*|Python \S+|SQuAD \S+", "", README)
    docs = "".join(
        (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8") for page in ("speed", "running")
    )
    figures = set(re.findall(r"\d+\.\d+", prose))
    assert figures and figures <= set(re.findall(r"\d+\.\d+", docs))


def test_every_link_leads_to_a_file():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("notebooks/*.ipynb")]
    links = [
        page.parent / target
        for page in pages
        for target in re.findall(r"\]\(([\w./-]+\.[a-z]+)[#)]", page.read_text(encoding="utf-8"))
    ]
    assert links and [link for link in links if not link.exists()] == []
