"""One frozen, validated description of a run."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from mrclib import profiles, registry
from mrclib.errors import BadInput
from mrclib.registry import check_name

Profile = Literal["smoke", "laptop", "paper"]


def blank_to_none(value: Any) -> Any:
    """A command line and papermill spell None as text."""
    return None if isinstance(value, str) and value.lower() in ("", "none", "null") else value


def as_list(value: Any) -> list[Any]:
    """A list from a list, a single value, or text such as `a,b` or `[1, 2]`."""
    value = blank_to_none(value)
    if isinstance(value, str):
        parts = (part.strip(" '\"") for part in value.strip("[]()").split(","))
        return [part for part in parts if part]
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple | range) else [value]


Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Length = Annotated[int, Field(ge=16)]
Blank = BeforeValidator(blank_to_none)


class Config(BaseModel):
    """Everything that decides a run's result.

    A setting that is not given comes from the profile's recipe for the data, and failing that
    from the default below. docs/settings.md describes each one.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    profile: Profile = "laptop"
    seed: int = Field(0, ge=0, lt=2**32)

    # Data
    data: str = "scimeta"
    dev: Annotated[str | None, Blank] = None
    split: Literal["official", "held", "embedded"] = "official"
    scored: Literal["dev", "tuning"] = "dev"
    sample: Annotated[Count | None, Blank] = None
    labelled: Annotated[Count | None, Blank] = None
    pool: Annotated[int, Field(ge=0)] = 0
    pool_file: Annotated[str | None, Blank] = None

    # Model
    model: str = "reader"
    encoder: str = profiles.CHINESE
    layers: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    head: str = "span"
    pooling: Literal["sum", "mean"] = "sum"
    head_spread: float = Field(0.0, ge=0)
    loss_weights: Annotated[tuple[Positive, Positive, Positive], BeforeValidator(as_list)] = (
        1.0,
        1.0,
        1.0,
    )
    blocks: Count = 7
    vectors: Annotated[str | None, Blank] = None
    always: Annotated[Literal["empty", "yes"] | None, Blank] = None
    dropout: float = Field(0.1, ge=0, lt=1)

    # Training
    steps: Annotated[Count | None, Blank] = None
    epochs: Annotated[Positive | None, Blank] = None
    prolong: Positive = 1.0
    batch_size: Count = 24
    accumulation: Count = 1
    learning_rate: Positive = 5e-5
    new_layer_rate: Positive = 1.0
    layer_decay: float = Field(1.0, gt=0, le=1)
    warmup: Share = 0.1
    weight_decay: float = Field(0.01, ge=0)
    freeze_embeddings: bool = False
    freeze_layers: int = Field(0, ge=0)
    freeze_feed_forward: bool = False
    crop: Annotated[Length | None, Blank] = None
    negatives: Share = 0.2
    balance_yes_no: bool = False
    precision: Literal["auto", "fp32"] = "auto"

    # Adversarial training
    adversarial: str = "none"
    epsilon: Positive = 0.1
    attack_steps: Count = 3
    norm: Literal["example", "batch"] = "example"

    # Self-training
    rounds: int = Field(0, ge=0)
    threshold: float = Field(0.95, ge=0, le=2)
    round_epochs: Positive = 3.0
    round_rate: Positive = 1.0
    restart: bool = False
    keep_labelled: bool = False
    selection: Literal["threshold", "balanced"] = "threshold"
    rehearse: bool = False
    control: bool = False

    # Reading
    window: Length = 512
    overlap: int = Field(128, ge=0)
    skip_below: Share = 0.0
    length_penalty: float = Field(0.01, ge=0)
    null_bias: float = 0.0
    confidence: Literal["probability", "sum"] = "probability"
    stress: int = Field(0, ge=0)

    def __init__(self, **given: Any) -> None:
        given = {name: _plain(name, value) for name, value in given.items()}
        profile = check_name("profile", str(given.get("profile", "laptop")), get_args(Profile))
        settings: dict[str, Any] = {}
        if given.keys() != Config.model_fields.keys():
            data, model = (
                str(given.get(n, Config.model_fields[n].default)) for n in ("data", "model")
            )
            settings = profiles.recipe(profile, data, model)
        if given.keys() & {"steps", "epochs"}:  # The length asked for is not cut by the recipe's.
            settings |= {"steps": None, "epochs": None}
        try:
            super().__init__(**settings | given)
        except ValidationError as error:
            raise BadInput(explain(error)) from None
        self._check_together()

    def _check_together(self) -> None:
        if self.steps is None and self.epochs is None:
            raise BadInput("Give `steps` or `epochs`.")
        if self.accumulation > self.batch_size:
            raise BadInput("`accumulation` splits a batch, so it cannot exceed `batch_size`.")
        if self.rounds and not (self.pool or self.pool_file):
            raise BadInput(
                "Self-training needs unlabelled questions: set `pool` to how many training "
                "questions to set aside, or `pool_file` to a file of them."
            )
        if self.model == "qanet" and self.layers:
            raise BadInput("QANet takes no added `layers`.")
        if self.always and self.stress:
            raise BadInput("A fixed answer has no reader to put under `stress`.")
        if self.threshold > 1 and self.confidence == "probability":
            raise BadInput("`threshold` is a probability, so it cannot exceed 1.")

    @field_validator("model", "head", "adversarial", mode="before")
    @classmethod
    def _registered(cls, name: Any, info: Any) -> str:
        role: registry.Role = "perturber" if info.field_name == "adversarial" else info.field_name
        return check_name(role, "none" if name is None else str(name), registry.names(role))

    @field_validator("layers")
    @classmethod
    def _registered_layers(cls, layers: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(check_name("layer", name, registry.names("layer")) for name in layers)

    @classmethod
    def stored(cls, settings: dict[str, Any]) -> "Config":
        """The config in a record or a saved reader. Settings added since take their defaults."""
        return cls(**{name: field.default for name, field in cls.model_fields.items()} | settings)

    def but(self, **changes: Any) -> "Config":
        """A copy with some settings changed. The recipe is not applied again."""
        return Config(**self.model_dump() | changes)


def _plain(name: str, value: Any) -> Any:
    """Check a setting's name, and turn a path, `Dataset` or `DataFrame` into a file's name."""
    choices = Config.model_fields[check_name("setting", name, Config.model_fields)].annotation
    if isinstance(value, os.PathLike) or (isinstance(value, str) and value.startswith("~")):
        return str(Path(value).expanduser())
    if name in ("data", "dev", "pool_file") and not isinstance(value, str | int | float | None):
        from mrclib.data.defaults import as_file

        return as_file(value)
    if getattr(choices, "__origin__", None) is Literal:
        return check_name(name, str(value), get_args(choices))
    return value


def explain(error: ValidationError) -> str:
    """pydantic's report, as a sentence for each setting."""
    return " ".join(
        str(each["ctx"]["error"])
        if each["type"] == "value_error"
        else f"`{each['loc'][0]}` cannot be {each['input']!r}. {each['msg']}."
        for each in error.errors()
    )
