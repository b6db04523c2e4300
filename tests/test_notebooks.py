import re
from pathlib import Path

import nbformat
import papermill
import pytest

from mrclib.errors import MrcError
from mrclib.study import driver
from mrclib.study.store import Run

NOTEBOOKS = driver.choose([])


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_and_its_solutions_run_under_smoke(path, monkeypatch, capsys):
    notebook = nbformat.read(path, as_version=4)
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    solutions = re.findall(r"<summary>Solution</summary>\s*```python\n(.*?)```", prose, re.DOTALL)
    assert len(solutions) >= 2
    notebook.cells += [nbformat.v4.new_code_cell(code) for code in solutions]
    nbformat.write(notebook, path.name)
    monkeypatch.setattr(driver, "choose", lambda only: [Path(path.name)])

    driver.run_notebooks([], {"profile": "smoke", "seeds": "0"})

    assert str(Path("out/smoke/figures").resolve()) in capsys.readouterr().out
    assert list(Path("out/smoke/figures").glob(f"{path.stem[:2]}_*.png"))
    for table in Path("out/smoke/tables").glob("*.md"):
        assert "not run" not in table.read_text(encoding="utf-8")


def test_a_small_cache_does_not_make_a_study_train_a_reader_twice(monkeypatch, capsys):
    monkeypatch.setenv("MRC_CACHE_GB", "0")  # It keeps the latest reader alone.
    narrow = {"data": "cmrc2018", "seeds": "0"}
    driver.run_notebooks(["05", "08"], {"profile": "smoke", "train": "missing"} | narrow)
    runs = [Run.open(folder) for folder in Path("out/smoke/runs").iterdir()]
    readers = [run for run in runs if not run.record.config["stress"]]
    assert len(readers) < len(runs)
    # Under `smoke`, both notebooks train the demonstration reader for their pictures.
    assert capsys.readouterr().err.count("Training tiny on") == len(readers) + 1


def test_papermill_s_misspelt_parameter_stops_a_notebook():
    with driver._kernel_environment(), pytest.raises(papermill.PapermillExecutionError) as stop:
        papermill.execute_notebook(NOTEBOOKS[1], None, {"profil": "smoke"}, progress_bar=False)
    assert "Did you mean 'profile'" in stop.value.evalue


def test_a_failing_notebook_fails_the_study_but_not_the_next_notebook(monkeypatch):
    paths = [Path("1.ipynb"), Path("2.ipynb")]
    for path, code in zip(paths, ["1 / 0", "open('ran', 'w').close()"], strict=True):
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
        notebook.metadata.language_info = {"name": "python"}
        nbformat.write(notebook, path)
    monkeypatch.setattr(driver, "choose", lambda only: paths)
    with pytest.raises(MrcError, match="1: ZeroDivisionError"):
        driver.run_notebooks([], {"profile": "smoke"})
    assert Path("ran").exists()


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_shipped_notebook_is_executed_and_clean(path):
    cells = [cell for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == "code"]
    assert all(cell.execution_count for cell in cells)
    assert sum("parameters" in cell.metadata.get("tags", []) for cell in cells) == 1
    printed = "".join(output.get("text", "") for cell in cells for output in cell.outputs)
    assert not re.search(r"Warning|Traceback|(?<!\w)/\w+/| left", printed)
