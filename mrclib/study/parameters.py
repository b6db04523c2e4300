"""A notebook's parameters, checked before anything runs."""

import ast
from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from mrclib.config import Blank, Config, Profile, as_list, explain
from mrclib.errors import BadInput
from mrclib.registry import check_name

When = Literal["auto", "never", "missing", "all"]

# The first line of our parameters cell, and of the one that papermill puts after it.
OUR_CELL, PAPERMILL_CELL = "# Parameters:", "# Parameters\n"


class Parameters(BaseModel):
    """The study's own parameters, and any `Config` settings to apply to every run."""

    model_config = ConfigDict(frozen=True)

    profile: Profile = "laptop"
    results: Annotated[str | None, Blank] = None
    train: Annotated[When | None, Blank] = None
    rows: Annotated[list[str], BeforeValidator(as_list)] = []
    seeds: Annotated[list[int], BeforeValidator(as_list)] = []
    ray: Annotated[str | None, Blank] = None
    settings: dict[str, Any] = {}

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> "Parameters":
        own = [name for name in cls.model_fields if name != "settings"]
        values: dict[str, Any] = {}
        settings: dict[str, Any] = {}
        for name, value in given.items():
            known = check_name("parameter", name, [*own, *Config.model_fields])
            (values if known in own else settings)[name] = value
        if settings.get("data", "") is None:  # A notebook's own choice of data stands.
            del settings["data"]
        if "seed" in settings:
            values["seeds"] = settings.pop("seed")
        if values.get("results"):
            values["results"] = str(values["results"])
        for name, choices in (("profile", Profile), ("train", When)):
            if values.get(name):
                check_name(f"value of `{name}`,", str(values[name]), get_args(choices))
        try:
            parameters = cls(**values, settings=settings)
        except ValidationError as error:
            raise BadInput(explain(error)) from None
        # A grid may supply the pool that `rounds` needs, so one is assumed for this check.
        for seed in parameters.seeds or [0]:
            Config(**{"pool": 1, **settings}, profile=parameters.profile, seed=seed)
        return parameters

    @classmethod
    def of_notebook(cls, namespace: Mapping[str, Any]) -> "Parameters":
        """Every name set in the parameters cell or by papermill.

        papermill turns a misspelt parameter into a stray global, so the names are taken from the
        cells' source, which IPython keeps in `In`.
        """
        names = []
        for opening in (OUR_CELL, PAPERMILL_CELL):
            cells = [cell for cell in namespace.get("In", []) if cell.startswith(opening)]
            for statement in ast.parse(cells[-1]).body if cells else []:
                targets = statement.targets if isinstance(statement, ast.Assign) else []
                names += [each.id for each in targets if isinstance(each, ast.Name)]
        names += [name for name in cls.model_fields if name in namespace and not names]
        return cls.parse({n: namespace[n] for n in names if not n.startswith("PAPERMILL_")})
