"""A hash of what some code does, blind to comments, docstrings, annotations and layout.

It reads the live objects, so it sees an edit made in a notebook cell as well as one in a file.
"""

import ast
import functools
import hashlib
import inspect
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

_UNREAD = {"annotation", "returns", "type_comment", "type_params", "kind", "is_lazy"}


def fingerprint(*roots: Any) -> str:
    """Hash modules, classes and functions, with the helpers and constants that they name."""
    homes = {root.__name__ if isinstance(root, ModuleType) else root.__module__ for root in roots}
    text = "\n".join(_Walk(homes).describe(roots))
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:16]


class _Walk:
    def __init__(self, homes: set[str]) -> None:
        self.homes = homes
        self.seen: set[int] = set()

    def follows(self, module: str) -> bool:
        """Code in the roots' own modules counts, and so does any that is the user's."""
        return module in self.homes or not _is_library(module.partition(".")[0])

    def describe(self, value: Any) -> Iterator[str]:
        for wrapper in ("__func__", "fget", "__wrapped__"):  # Methods, properties and decorators.
            if not isinstance(value, ModuleType | type):
                value = getattr(value, wrapper, value)
        if value is None or isinstance(value, bool | int | float | str):
            yield repr(value)
        elif isinstance(value, set | frozenset):
            yield repr(sorted(map(repr, value)))
        elif isinstance(value, tuple | list | dict):
            for each in list(value.items() if isinstance(value, dict) else value):
                yield from self.describe(each)
        elif isinstance(value, ModuleType | type | FunctionType):
            home = value.__name__ if isinstance(value, ModuleType) else value.__module__
            if self.follows(home) and id(value) not in self.seen:
                self.seen.add(id(value))
                yield from self.describe(_parts(value))
        elif hasattr(type(value), "tolist"):
            yield repr(value.tolist())


@functools.cache
def _is_library(package: str) -> bool:
    """Ours, Python's, or one that pip put beside its records, in whichever folder."""
    if package == "__main__":
        return False
    if package in ("mrclib", *sys.stdlib_module_names):
        return True
    module = sys.modules.get(package)
    places = getattr(module, "__path__", None) or [getattr(module, "__file__", None)]
    return any(any(Path(place).parent.glob("*.dist-info")) for place in places if place)


def _parts(code: ModuleType | type | FunctionType) -> list[Any]:
    if isinstance(code, FunctionType):
        text, names = _read(code.__code__)
        named = [code.__globals__[name] for name in names if name in code.__globals__]
        cells = [cell.cell_contents for cell in code.__closure__ or ()]
        return [text, code.__defaults__, code.__kwdefaults__, named, cells]
    # Python and dataclasses add members of their own, which differ between versions.
    members = [
        member
        for name, member in sorted(vars(code).items())
        if not _generated(member) and (not name.startswith("__") or inspect.isfunction(member))
        if not name.startswith(("__annotate", "_field", "_abc"))
    ]
    if isinstance(code, type):
        return [members, code.__bases__]
    return members


def _generated(member: Any) -> bool:
    if not inspect.isfunction(member):
        return False
    made_by_exec = inspect.unwrap(member).__code__.co_qualname.startswith(("__create_fn__", "<lam"))
    return made_by_exec and member.__name__.startswith("__")


def _read(code: CodeType) -> tuple[str, list[str]]:
    return _read_once(code, code.co_filename)


@functools.cache  # A file edited after its import must not pass for the code that is running.
def _read_once(code: CodeType, file: str) -> tuple[str, list[str]]:
    """A function's syntax as text, and the global names in it."""
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(code)))
    except (OSError, SyntaxError):  # Typed at a prompt, or a lambda in the middle of a line.
        inner = [_read(each) for each in code.co_consts if isinstance(each, CodeType)]
        constants = [each for each in code.co_consts if not isinstance(each, CodeType)]
        names = sorted({*code.co_names, *(name for _, more in inner for name in more)})
        return repr((code.co_code, code.co_names, constants, inner)), names
    nodes = list(_nodes(tree))
    return " ".join(map(_token, nodes)), sorted({n.id for n in nodes if isinstance(n, ast.Name)})


def _nodes(node: Any) -> Iterator[Any]:
    """The tree in order. Unlike `ast.dump`, this is the same in every version of Python."""
    if isinstance(node, list):
        for each in node:
            yield from _nodes(each)
    elif not isinstance(node, ast.AST):
        yield repr(node)
    elif isinstance(node, ast.Raise):
        yield node  # The wording of an error changes no result.
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        yield node
        for name, value in ast.iter_fields(node):
            if name not in _UNREAD and value is not None and value != []:
                yield name
                yield from _nodes(value)
        yield ")"


def _token(node: Any) -> str:
    return node if isinstance(node, str) else type(node).__name__
