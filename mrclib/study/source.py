"""Shows the library's real source in a notebook, so that no second copy can go stale."""

import inspect
import textwrap
from typing import Any

from IPython.display import Markdown


def source(*objects: Any) -> Markdown:
    code = "\n\n".join(textwrap.dedent(inspect.getsource(each)) for each in objects)
    return Markdown(f"```python\n{code}```")
