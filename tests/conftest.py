import os
from pathlib import Path

import pytest
from hypothesis import settings

# Tiny models gain nothing from threads, and the tests run side by side.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")


def folder_from(variable, holds):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} does not name a folder of {holds}")
    return Path(os.environ[variable])


@pytest.fixture(scope="session")
def benchmark_folder():
    return folder_from("MRC_DATA", "benchmark files")


@pytest.fixture(scope="session")
def scoring_folder():
    return folder_from("MRC_SCORING", "the official scripts' scores")


@pytest.fixture(scope="session")
def cases_folder():
    return folder_from("MRC_CASES", "faulty files")


@pytest.fixture(autouse=True)
def private_folders(tmp_path, monkeypatch):
    """No test reads or writes the user's cache, or leaves an `out` folder behind."""
    monkeypatch.setenv("MRC_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
