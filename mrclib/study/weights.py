"""Trained readers, kept outside git in a cache of bounded size."""

import os
import shutil
from pathlib import Path

from filelock import FileLock

from mrclib import saving
from mrclib.paths import cache_folder
from mrclib.reader import Reader

DEFAULT_GIGABYTES = 5.0


def _folder() -> Path:
    folder = cache_folder() / "readers"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def has(key: str) -> bool:
    return saving.is_whole(_folder() / key)


def get(key: str) -> Reader | None:
    with FileLock(_folder() / ".lock"):
        if not has(key):
            return None
        os.utime(_folder() / key)
        return Reader.load(_folder() / key)


def put(key: str, reader: Reader) -> None:
    """Keep a reader, and drop the least recently used ones beyond `MRC_CACHE_GB`."""
    room = float(os.environ.get("MRC_CACHE_GB", DEFAULT_GIGABYTES)) * 1e9
    with FileLock(_folder() / ".lock"):
        reader.save(_folder() / key)
        kept = [path for path in _folder().iterdir() if path.is_dir()]
        for folder in sorted(kept, key=lambda path: (path.name != key, -path.stat().st_mtime)):
            room -= sum(file.stat().st_size for file in folder.rglob("*"))
            if room < 0 and folder.name != key:
                shutil.rmtree(folder)
