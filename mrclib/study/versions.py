"""The version of each component that a run uses.

versions.json gives every built-in component a version number and the fingerprint of its code.
Code with another fingerprint counts as another version, so an edited method is never shown an
old score. After a change, `python -m mrclib.study.versions` records the new fingerprints under
the same numbers, and with component names as arguments it also raises those numbers.
"""

import json
import pkgutil
import sys
from pathlib import Path
from typing import Any

from mrclib import registry
from mrclib.config import Config
from mrclib.profiles import DATA
from mrclib.study.fingerprint import fingerprint

SEALS = Path(__file__).with_name("versions.json")

CORE = {
    "splits": ["data.examples", "data.layouts", "data.splits", "data.text"],
    "windows": ["data.tokens", "data.windows", "data.sampling"],
    "encoder": ["models.encoder", "models.fastpath", "models.replay", "models.model"],
    "training": ["training", "calibration", "adversarial:Objective"],
    "reading": ["reader", "decoding"],
    "metrics": ["metrics.answers"],
}
OPTIONAL = {
    "self-training": ["selftraining"],
    "robustness": ["robustness", "data.distractors"],
    "files": ["data.files", "data.spreadsheets", "data.vectors"],
}


def code_of(component: str) -> list[Any]:
    if paths := (CORE | OPTIONAL).get(component):
        return [pkgutil.resolve_name(f"mrclib.{path}") for path in paths]
    role: Any
    role, name = component.split(" ", 1)
    part = registry.lookup(role, name)
    # A student's class may inherit from ours, and then depends on that code too.
    return [each for each in part.__mro__ if each is part or each.__module__.startswith("mrclib.")]


def components(config: Config) -> list[str]:
    if config.always:
        return ["splits", "metrics", *["files"] * _reads_files(config)]
    names = [*CORE, f"head {config.head}", f"perturber {config.adversarial}"]
    names += [f"layer {name}" for name in config.layers]
    if config.model != "reader":
        names.append(f"model {config.model}")
    if config.rounds:
        names.append("self-training")
    if config.stress:
        names.append("robustness")
    return names + ["files"] * _reads_files(config)


def _reads_files(config: Config) -> bool:
    vectors = config.model == "qanet" and config.vectors
    return bool(config.data not in DATA or config.dev or config.pool_file or vectors)


def uses_own_parts(config: Config) -> bool:
    return not set(components(config)) <= set(built_in())


def versions(config: Config) -> dict[str, str]:
    seals = json.loads(SEALS.read_bytes())
    found = {}
    for name in components(config):
        mark, seal = fingerprint(*code_of(name)), seals.get(name, {})
        found[name] = str(seal["version"]) if seal.get("code") == mark else f"own {mark}"
    return found


def built_in() -> list[str]:
    parts = [f"{role} {name}" for role in registry.ROLES for name in registry.built_in(role)]
    return [*CORE, *OPTIONAL, *parts]


def seal(raised: list[str]) -> None:
    old = json.loads(SEALS.read_bytes())
    for name in raised:
        old[registry.check_name("component", name, old)]["version"] += 1
    new = {
        name: {"version": old.get(name, {}).get("version", 1), "code": fingerprint(*code_of(name))}
        for name in built_in()
    }
    SEALS.write_text(json.dumps(new, indent=1) + "\n", encoding="utf-8", newline="\n")


if __name__ == "__main__":
    seal(sys.argv[1:])
