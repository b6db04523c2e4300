"""Where things live on disk."""

import os
import uuid
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).parent


def cache_folder() -> Path:
    """Downloads, weights and checkpoints: large, and safe to delete."""
    return Path(os.environ.get("MRC_CACHE") or platformdirs.user_cache_dir("mrclib"))


def shipped(name: str) -> Path:
    """The project's `notebooks` or `results`: inside a wheel, or beside the package in a clone."""
    packed = _PACKAGE / "shipped"
    return (packed if packed.is_dir() else _PACKAGE.parent) / name


def default_results() -> Path:
    """`out` in the current folder. Jupyter starts in `notebooks/`, which means the one above."""
    here = Path.cwd()
    return (here.parent if here == shipped("notebooks").resolve() else here) / "out"


def write_whole(path: Path, text: str) -> None:
    """Write a file that no other process can find half-written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}")
    try:
        partial.write_text(text, encoding="utf-8", newline="\n")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
