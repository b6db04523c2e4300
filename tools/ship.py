"""After `make study`: copy the executed notebooks, tables and figures into the repository,
and bring the README's tables up to date."""

import os
import re
import shutil
from pathlib import Path

import nbformat
import readme

ROOT = Path(__file__).parents[1]
MADE, SHIPPED = ROOT / "out", ROOT / "results"
PASSING = re.compile(r"^(\w+: \d+/\d+, .* left|This is a saved measurement.*)\n", re.MULTILINE)


def tidy(notebook: nbformat.NotebookNode) -> None:
    """Remove what belongs to one execution: papermill's notes, progress, paths and widgets."""
    notebook.metadata = {
        "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
        "language_info": {"name": "python"},
    }
    notebook.cells = [c for c in notebook.cells if "injected-parameters" not in c.metadata.tags]
    for cell in notebook.cells:
        cell.metadata = {"tags": cell.metadata.tags} if cell.metadata.tags else {}
    for number, cell in enumerate((c for c in notebook.cells if c.cell_type == "code"), 1):
        cell.execution_count = number
        streams = (each.text for each in cell.outputs if each.output_type == "stream")
        shown = [each for each in cell.outputs if each.output_type != "stream"]
        for each in shown:
            if "execution_count" in each:
                each.execution_count = number
        text = PASSING.sub("", "".join(streams)).replace(f"{ROOT}{os.sep}", "")
        printed = [nbformat.v4.new_output("stream", text=text)] if text else []
        cell.outputs = [] if "interactive" in cell.metadata.get("tags", []) else printed + shown


if __name__ == "__main__":
    for path in sorted((MADE / "laptop" / "notebooks").glob("*.ipynb")):
        executed = nbformat.read(path, as_version=4)
        tidy(executed)
        nbformat.write(executed, ROOT / "notebooks" / path.name)
    for folder in ("laptop/tables", "laptop/figures", "paper/tables", "paper/figures"):
        # Notebook 09's output is about the user's own file.
        own = shutil.ignore_patterns("09_*")
        shutil.copytree(MADE / folder, SHIPPED / folder, ignore=own, dirs_exist_ok=True)
    readme.update()
