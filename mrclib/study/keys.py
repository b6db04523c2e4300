"""A run's key: its settings, its data's identity and its components' versions."""

import functools
import hashlib
import json
from pathlib import Path
from typing import Any

from mrclib.config import Config
from mrclib.data import benchmarks, scimeta, splits
from mrclib.data.text import digest
from mrclib.errors import BadInput
from mrclib.robustness import DOMAINS
from mrclib.study.versions import versions

# A setting added after runs were stored goes here, with the value that keeps the old behaviour.
# At that value it stays out of the key, so those runs are still found.
ADDED: dict[str, Any] = {
    "stress": 0,
    "head_spread": 0.0,
    "freeze_feed_forward": False,
    "model": "reader",
    "loss_weights": [1.0, 1.0, 1.0],
    "blocks": 7,
    "vectors": None,
    "always": None,
    "prolong": 1.0,
    "selection": "threshold",
    "rehearse": False,
    "control": False,
    "round_rate": 1.0,
}


def settings(config: Config) -> dict[str, Any]:
    """The settings that bear on the result: a plain run is the same run at any `epsilon`."""
    if config.always:
        return config.model_dump(include={"always", "split", "scored", "sample"})
    idle = {"profile", "data", "dev", "pool_file"}
    if config.adversarial == "none":
        idle |= {"epsilon", "norm"}
    if config.adversarial in ("none", "fgm"):
        idle |= {"attack_steps"}
    if not config.rounds:
        idle |= {"threshold", "round_epochs", "restart", "keep_labelled"}
        idle |= {"selection", "rehearse", "control", "round_rate"}
    if config.selection == "balanced":
        idle |= {"threshold"}
    # A part of one's own may read any setting, so only built-in ones are known not to.
    if config.head in ("span", "fusion", "neurquri"):
        idle |= {"loss_weights"}
    if config.model in ("reader", "pipeline"):
        idle |= {"blocks", "vectors"}
    if config.head == "span":
        idle |= {"pooling"}
    if not config.crop:
        idle |= {"negatives"}
    values = config.model_dump(mode="json", exclude=idle)
    if Path(config.encoder).is_dir():
        files = sorted(path for path in Path(config.encoder).iterdir() if path.is_file())
        values["encoder"] = [_hash(path) for path in files]
    if values.get("vectors"):
        values["vectors"] = _hash(Path(values["vectors"]))
    if config.pool_file:  # Then no training question is set aside.
        values["pool"] = 0
    return {name: value for name, value in values.items() if ADDED.get(name, ...) != value}


def data_identity(config: Config) -> dict[str, Any]:
    """What the data is, found without a benchmark's files having to be here."""
    identity: dict[str, Any] = {}
    if splits.is_embedded(config):
        identity[config.data] = _embedded()
    elif config.data in benchmarks.BENCHMARKS:
        identity[config.data] = [benchmarks.identity(config.data, p) for p in splits.parts(config)]
    else:
        identity["file"] = _hash(Path(config.data))
    if config.stress and config.split != "embedded":
        foreign = [name for name in DOMAINS if name in benchmarks.BENCHMARKS]
        identity["stress"] = [_embedded(), *(benchmarks.identity(n, "dev") for n in foreign)]
    # Without rounds, a pool in a file of its own changes nothing.
    for name, file in (("dev", config.dev), ("pool", config.rounds and config.pool_file)):
        if file:
            identity[name] = _hash(Path(file))
    return identity


def key(config: Config) -> str:
    """A folder's name, such as `cmrc2018-3fa41c09be77d215`."""
    parts = [settings(config), data_identity(config), versions(config)]
    named = config.data in benchmarks.BENCHMARKS or config.data == "scimeta"
    mark = digest(json.dumps(parts, sort_keys=True))[:16]
    return f"{config.data if named else 'file'}-{mark}"


def _embedded() -> str:
    return digest("".join(map(_text_hash, scimeta.FILES)))[:16]


def _text_hash(path: Path) -> str:
    """The same hash whichever line ends git chose for this checkout."""
    return digest(path.read_text(encoding="utf-8"))


def _hash(path: Path) -> str:
    if not path.is_file():
        raise BadInput(f"There is no file {path}.")
    status = path.stat()
    return _hash_once(path.resolve(), status.st_mtime_ns, status.st_size)


@functools.lru_cache
def _hash_once(path: Path, changed: int, size: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
