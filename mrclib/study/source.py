"""Shows the library's real source in a notebook, so that no second copy can go stale."""

import inspect
import textwrap
from typing import Any

from IPython.display import Markdown


def source(*objects: Any) -> Markdown:
    pieces = [f"# {_home(each)}\n{textwrap.dedent(inspect.getsource(each))}" for each in objects]
    return Markdown("```python\n" + "\n".join(pieces) + "```")


def _home(code: Any) -> str:
    file, (owner, _, _) = code.__module__.replace(".", "/"), code.__qualname__.rpartition(".")
    return f"{file}.py, in class {owner}" if owner else f"{file}.py"
