"""A form for asking a reader questions in Jupyter."""

import html
from typing import Any

import ipywidgets

from mrclib.errors import MrcError
from mrclib.reader import Reader


def ask(reader: Reader, question: str = "", context: str = "") -> ipywidgets.VBox:
    wide = {"width": "95%"}
    passage = ipywidgets.Textarea(context, description="Passage", rows=4, layout=wide)
    asked = ipywidgets.Text(question, description="Question", continuous_update=False, layout=wide)
    button, shown = ipywidgets.Button(description="Ask"), ipywidgets.HTML()

    def answer(_: Any) -> None:
        try:
            shown.value = reader.answer(asked.value, passage.value)._repr_html_()
        except MrcError as error:
            shown.value = html.escape(str(error))

    button.on_click(answer)
    asked.observe(answer, "value")
    return ipywidgets.VBox([passage, asked, button, shown])
