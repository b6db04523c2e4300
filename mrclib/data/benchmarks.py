"""The four benchmarks: where their official files are, and how to get them."""

import functools
import hashlib
import json
import logging
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from mrclib.data.files import read
from mrclib.errors import BadInput, Unavailable
from mrclib.paths import cache_folder

log = logging.getLogger(__name__)

BASE_URL = "https://raw.githubusercontent.com"
TIMEOUT = (5.0, 30.0)  # seconds to connect, and to wait for more data


@dataclass(frozen=True)
class File:
    """A path in a repository, and what `git hash-object` prints for the file there.

    `content`, where known, recognises the same questions in a file that was saved another way.
    """

    path: str
    blob: str
    content: str | None = None


@dataclass(frozen=True)
class Benchmark:
    """A benchmark's official files by part ("train", "dev", "test"), pinned to a commit."""

    title: str
    repository: str
    commit: str
    licence: str
    metric: str
    files: dict[str, File]


ADDSENT = File("sample1k-HCVerifyAll.json", "cea261052d268149ee27088b84c02678d2419da0")

BENCHMARKS = {
    "squad2": Benchmark(
        title="SQuAD 2.0",
        repository="rajpurkar/SQuAD-explorer",
        commit="eee5fdbf62f8613a7812b03419e6b29617b74fd1",
        licence="CC BY-SA 4.0",
        metric="squad2",
        files={
            "train": File("dataset/train-v2.0.json", "312f804dbf85888fdce3299eaa58d6ec3f0bb6b7"),
            "dev": File(
                "dataset/dev-v2.0.json",
                "c6fa1a89a12c90b7fbfa8f6fb437cfff27af41ca",
                "566303d3ca5f493a",
            ),
        },
    ),
    "cail2019": Benchmark(
        title="CAIL 2019",
        repository="china-ai-law-challenge/CAIL2019",
        commit="010ebcedb4a1faf0ae25576254d134fa518e4830",
        licence="none stated; contest data",
        metric="cail",
        files={
            "train": File(
                "阅读理解/data/big_train_data.json", "095b52bc59491240fd349e3ffe46abc6b4c12a0b"
            ),
            "dev": File(
                "阅读理解/data/dev_ground_truth.json",
                "ec80b82875e8c784eb8ff99893b142ec1bf85770",
                "20d6cb7a0c331ca3",
            ),
            "test": File(
                "阅读理解/data/test_ground_truth.json",
                "2269ae81180d11ab35cbd089175c361323fb64e7",
                "c8d24dcbf5e75a74",
            ),
        },
    ),
    "cmrc2018": Benchmark(
        title="CMRC 2018",
        repository="ymcui/cmrc2018",
        commit="c0eb1b6ba219847457e6af3180da722bbeb656af",
        licence="CC BY-SA 4.0",
        metric="cmrc",
        files={
            "train": File(
                "squad-style-data/cmrc2018_train.json",
                "cd56f7d38f6f4a6f92df2616479bbf134a37bebf",
                "a9300165475fe5af",
            ),
            "dev": File(
                "squad-style-data/cmrc2018_dev.json",
                "94c1f2df14a669b0b7b836665d6339a34df8aa97",
                "d5fce06403a16d22",
            ),
        },
    ),
    "drcd": Benchmark(
        title="DRCD",
        repository="DRCKnowledgeTeam/DRCD",
        commit="b944790de5af02c5fbb7cd9cb1473d27d169eebf",
        licence="CC BY-SA 3.0",
        metric="cmrc",
        files={
            "train": File("DRCD_training.json", "35480d22ed6449adeb1bece5ae27d0889bf8b7af"),
            "dev": File(
                "DRCD_dev.json", "daa42e47130e8d5b907b87e75cecc8fb807fd4f5", "23f3c61974df0842"
            ),
            "test": File(
                "DRCD_test.json", "341eda001e27a375f14e6b40976b2492b925eae2", "be996b10af834231"
            ),
        },
    ),
}


def locate(name: str, part: str) -> Path:
    """The file of a benchmark's part, from `$MRC_DATA` or the cache, downloaded if need be."""
    if name not in BENCHMARKS:
        raise BadInput(f"There is no benchmark {name!r}. Choose from {', '.join(BENCHMARKS)}.")
    benchmark = BENCHMARKS[name]
    if part not in benchmark.files:
        raise BadInput(f"{name} has no {part!r} file. Choose from {', '.join(benchmark.files)}.")
    file = benchmark.files[part]
    places = _places(name, file)
    for path in places:
        if path.is_file():
            return path

    target = places[0]
    url = f"{BASE_URL}/{benchmark.repository}/{benchmark.commit}/{quote(file.path)}"
    try:
        _download(url, file.blob, target)
    except (OSError, Unavailable) as error:  # the errors of `requests` are OSErrors
        raise Unavailable(
            f"{target.name} ({benchmark.title}, {part}) is not here and could not be downloaded: "
            f"{error.strerror or type(error).__name__ if isinstance(error, OSError) else error}. "
            f"Get it from {url} and save it as {target}, or set MRC_DATA to a folder that has it."
        ) from error
    return target


def locate_addsent() -> Path:
    """AddSent (Jia and Liang, 2017), which its authors publish on CodaLab and not in git."""
    places = _places("squad_adversarial", ADDSENT)
    for path in places:
        if path.is_file() and _blob(path.read_bytes()) == ADDSENT.blob:
            return path
    raise Unavailable(
        f"AddSent is not here. Get {ADDSENT.path} (blob id {ADDSENT.blob}) by way of "
        f"https://github.com/robinjia/adversarial-squad and save it as {places[0]}."
    )


def _places(name: str, file: File) -> list[Path]:
    basename = PurePosixPath(file.path).name
    cache = cache_folder() / "data"
    folder = Path(os.environ.get("MRC_DATA") or cache).expanduser()
    return [folder / name / basename, folder / basename, cache / name / basename]


def identity(name: str, part: str) -> str:
    """The official blob id, unless the file that would be read here holds other questions."""
    file = BENCHMARKS[name].files[part]
    for path in _places(name, file):
        if path.is_file():
            return _identity(file, path, path.stat().st_mtime_ns)
    return file.blob


@functools.lru_cache
def _identity(file: File, path: Path, changed: int) -> str:
    blob = _blob(path.read_bytes())
    return file.blob if blob == file.blob or content(path) == file.content else blob


def content(path: Path) -> str:
    """A hash of a file's questions, passages and answers, whatever their order."""
    lines = sorted(
        json.dumps([e["id"], e["question"], e["context"], sorted(a["text"] for a in e["answers"])])
        for e in read(path)
    )
    return hashlib.sha256("".join(lines).encode()).hexdigest()[:16]


def _blob(data: bytes | bytearray) -> str:
    return hashlib.sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest()


def _download(url: str, blob: str, target: Path) -> None:
    import requests

    from mrclib.progress import progress

    with requests.get(url, stream=True, timeout=TIMEOUT) as response:
        if not response.ok:
            raise Unavailable(f"the server answered {response.status_code} {response.reason}")
        log.info("Downloading %s to %s", url, target)
        data = bytearray()
        size = int(response.headers.get("Content-Length", 0)) or None
        with progress(total=size, desc=target.name, unit="B", unit_scale=True) as bar:
            for chunk in response.iter_content(1 << 16):
                data += chunk
                bar.update(response.raw.tell() - bar.n)  # as sent, since it may be compressed
    if (found := _blob(data)) != blob:
        raise Unavailable(f"what arrived has the blob id {found}, not {blob}")
    target.parent.mkdir(parents=True, exist_ok=True)
    # The file gets its name only when it is whole.
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        partial = Path(scratch, "partial")
        partial.write_bytes(data)
        partial.replace(target)
