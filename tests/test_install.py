"""The package as a user installs it, away from the clone. Its dependencies are this venv's."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import hatchling.build
import pytest

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-build-isolation"]


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_redraws_the_study_offline(source, tmp_path, monkeypatch):
    if source == "wheel":
        with monkeypatch.context() as inside:
            inside.chdir(ROOT)
            address = tmp_path / hatchling.build.build_wheel(str(tmp_path))
    elif (ROOT / ".git").exists() and shutil.which("git"):
        address = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git clone")
    call(*PIP, "--target", tmp_path / "site", address)

    nothing = str(tmp_path / "nothing")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "HF_HUB_OFFLINE": "1"}
    environment |= {"MRC_DATA": nothing, "HF_HOME": nothing}
    where = call(sys.executable, "-c", "import mrclib; print(mrclib.__file__)", env=environment)
    assert Path(where.stdout.strip()).is_relative_to(tmp_path / "site")
    only = [] if source == "wheel" else ["--only", "05"]
    call(sys.executable, "-m", "mrclib", "study", "--train", "never", *only, env=environment)

    made = list(Path("out").glob("*/tables/*.md"))
    assert made
    for table in made:
        shipped = ROOT / "results" / table.relative_to("out")
        assert table.read_text(encoding="utf-8") == shipped.read_text(encoding="utf-8")
    assert list(Path("out/laptop/figures").glob("05_*.pdf"))
