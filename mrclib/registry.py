"""The models, heads, layers and perturbers that a config may name."""

import difflib
import pkgutil
from collections.abc import Callable, Iterable
from typing import Any, Literal

from mrclib.errors import BadInput

Role = Literal["model", "head", "layer", "perturber"]
ROLES: tuple[Role, ...] = ("model", "head", "layer", "perturber")

# Built-in classes are named, not imported, so that checking a config does not load torch.
_PARTS: dict[str, dict[str, str | type]] = {
    "model": {
        "reader": "mrclib.models.model:EncoderModel",
        "pipeline": "mrclib.baselines.multitask:Pipeline",
        "qanet": "mrclib.baselines.qanet:QANet",
    },
    "head": {
        "span": "mrclib.models.heads:SpanHead",
        "fusion": "mrclib.models.heads:FusionHead",
        "three_losses": "mrclib.baselines.multitask:ThreeLosses",
        "neurquri": "mrclib.baselines.neurquri:Inspector",
    },
    "layer": {
        "attention": "mrclib.models.layers:SelfAttention",
        "bare_attention": "mrclib.models.layers:BareAttention",
        "gru": "mrclib.models.layers:GRU",
        "bigru": "mrclib.models.layers:BiGRU",
    },
    "perturber": {
        "none": "mrclib.adversarial:Perturber",
        "fgm": "mrclib.adversarial:FGM",
        "pgd": "mrclib.adversarial:PGD",
    },
}


def check_name(what: str, name: str, valid: Iterable[str]) -> str:
    """Return `name` if it is valid, or stop with the nearest name that is."""
    names = list(valid)
    if name in names:
        return name
    folded = {each.lower(): each for each in names}
    nearest = difflib.get_close_matches(name.lower(), folded, n=1, cutoff=0.5)
    hint = f"Did you mean {folded[nearest[0]]!r}?" if nearest else ""
    if len(names) <= 12 or not nearest:
        hint += f" Choose from: {', '.join(names)}."
    raise BadInput(f"Unknown {what} {name!r}. {hint.strip()}")


def names(role: Role) -> list[str]:
    return list(_PARTS[role])


def built_in(role: Role) -> list[str]:
    return [name for name, part in _PARTS[role].items() if isinstance(part, str)]


def lookup(role: Role, name: str) -> Any:
    """The class registered under `name`."""
    part = _PARTS[role][check_name(role, name, _PARTS[role])]
    return pkgutil.resolve_name(part) if isinstance(part, str) else part


def register[T: type](role: Role, name: str) -> Callable[[T], T]:
    """A class decorator that lets configs name your own head, layer or perturber.

    The class's source becomes part of each run's key, so editing it retrains.
    """
    parts = _PARTS[check_name("role", role, _PARTS)]

    def add(part: T) -> T:
        if name in built_in(role):
            raise BadInput(f"{name!r} is a built-in {role}. Give yours another name.")
        parts[name] = part
        return part

    return add
