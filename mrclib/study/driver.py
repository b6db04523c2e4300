"""Runs the notebooks with papermill."""

import logging
import os
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from mrclib.errors import BadInput, MrcError
from mrclib.paths import default_results, shipped
from mrclib.registry import check_name
from mrclib.study.parameters import Parameters

log = logging.getLogger(__name__)

STARTED = "MRC_STUDY_STARTED"
NEEDS_TRAINING = ("00", "09")
# These need weights as well as scores. If other notebooks trained their readers first, the cache
# would have dropped those weights by their turn, and each would be trained twice.
FIRST = ("00", "01", "07", "08")


def choose(only: Sequence[str]) -> list[Path]:
    """The notebooks named by number or in full, or all of them."""
    found = {path.stem: path for path in sorted(shipped("notebooks").glob("[0-9]*.ipynb"))}
    by_number = {name[:2]: name for name in found}
    asked = [Path(each).stem for names in only for each in names.split(",")]
    wanted = {check_name("notebook", by_number.get(each.zfill(2), each), found) for each in asked}
    return [path for name, path in found.items() if name in wanted or not wanted]


def run_notebooks(only: Sequence[str], given: Mapping[str, Any]) -> None:
    """Execute each notebook into the results folder. One that fails does not stop the others."""
    parameters = Parameters.parse(given)
    notebooks = choose(only)
    if parameters.rows and len(notebooks) > 1:
        raise BadInput(
            "Each notebook has rows of its own, so `rows` needs --only with one of them."
        )
    if parameters.train in ("missing", "all") or parameters.profile == "paper":
        notebooks.sort(key=lambda path: not path.stem.startswith(FIRST))
    results = Path(parameters.results or default_results()).resolve()
    folder = results / parameters.profile
    (folder / "notebooks").mkdir(parents=True, exist_ok=True)
    values = {name: value for name, value in given.items() if value is not None}

    import papermill

    failed = []
    with _kernel_environment():
        for notebook in notebooks:
            if parameters.train == "never" and notebook.stem.startswith(NEEDS_TRAINING):
                log.info("%s is skipped, as it does nothing but train.", notebook.stem)
                continue
            log.info("%s", notebook.stem)
            began = time.perf_counter()
            try:
                papermill.execute_notebook(
                    notebook,
                    folder / "notebooks" / notebook.name,
                    values | {"results": str(results)},
                    kernel_name="python3",
                    progress_bar=False,
                    stderr_file=sys.stderr,
                    request_save_on_cell_execute=False,
                    # A kernel is interrupted when it is closed, and may log that as an error.
                    extra_arguments=["--log-level=CRITICAL"],
                )
                log.info("%s took %.0f s.\n", notebook.stem, time.perf_counter() - began)
            except papermill.PapermillExecutionError as error:
                failed.append(f"{notebook.stem}: {error.ename}: {error.evalue}")
    for name in ("notebooks", "tables", "figures"):
        print(f"{name.capitalize() + ':':<11}{folder / name}")
    if failed:
        raise MrcError("\n".join(failed))


@contextmanager
def _kernel_environment() -> Iterator[None]:
    """Make "python3" mean this interpreter, whatever kernels the user has installed."""
    from ipykernel.kernelspec import write_kernel_spec

    # It warns of each setting that is not in a parameters cell. The notebooks check those.
    logging.getLogger("papermill").setLevel(logging.ERROR)
    before = dict(os.environ)
    with tempfile.TemporaryDirectory() as folder:
        write_kernel_spec(Path(folder, "kernels", "python3"))
        os.environ.update({"JUPYTER_PATH": folder, STARTED: datetime.now(UTC).isoformat()})
        try:
            yield
        finally:
            os.environ.clear()
            os.environ.update(before)
