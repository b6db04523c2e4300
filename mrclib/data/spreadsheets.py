"""Rows from CSV, TSV and xlsx files, with every cell as text."""

import csv
import datetime
import io
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from mrclib.data.layouts import Row, fields
from mrclib.errors import BadInput

log = logging.getLogger(__name__)

_HEADER_WITHIN = 50  # rows; titles and notes may stand above it
_DATES = (
    "{0:%Y-%m-%d %H:%M:%S}|{0:%Y-%m-%d %H:%M}|{0:%Y-%m-%d}|{0:%Y/%m/%d}|{y}/{m}/{d}|{y}-{m}-{d}|"
    "{y}.{m}.{d}|{y}年{m}月{d}日|{y}年{m:02}月{d:02}日|{d} {0:%B} {y}|{0:%B} {d}, {y}|"
    "{d} {0:%b} {y}|{0:%b} {d}, {y}|{0:%d/%m/%Y}|{0:%m/%d/%Y}|{d}/{m}/{y}|{m}/{d}/{y}|{0:%d.%m.%Y}"
)
_MONTHS = "{y}年{m}月|{0:%B} {y}|{0:%b} {y}|{0:%Y-%m}"
_DAYS = "{m}月{d}日|{d} {0:%B}|{0:%B} {d}"


def csv_rows(text: str) -> Iterator[Row]:
    """The rows below the header, which also shows what separates the cells."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    lines = list(io.StringIO(text, newline=""))
    candidates = [
        ((index, separator), next(csv.reader([line], delimiter=separator), []))
        for index, line in enumerate(lines[:_HEADER_WITHIN])
        for separator in ",\t;|"
    ]
    (top, separator), header = _header(candidates)
    spaced = all(name.startswith(" ") for name in header[1:])
    reader = csv.reader(lines[top + 1 :], delimiter=separator, skipinitialspace=spaced, strict=True)
    number = top + 2
    try:
        for cells in reader:
            place, number = f"line {number}", top + 2 + reader.line_num
            if not "".join(cells).strip() or cells == header:
                continue
            if "".join(cells[_width(header) :]).strip():
                raise BadInput(
                    f"{place}: there are more cells than headings. "
                    f"A cell that holds {separator!r} needs quotation marks around it."
                )
            if len(cells) < _width(header) and number > len(lines) and text[-1] not in "\r\n":
                raise BadInput(f"{place}: the last row lacks cells. Is the file cut short?")
            yield _row(place, header, cells)
    except csv.Error as error:
        raise BadInput(
            f"line {number}: a quotation mark is not closed or not doubled ({error})"
        ) from None


def xlsx_rows(data: bytes, name: str) -> Iterator[Row]:
    """The rows of every visible sheet that has a header."""
    import openpyxl

    try:
        book = openpyxl.load_workbook(io.BytesIO(data), data_only=True)
        formulas = openpyxl.load_workbook(io.BytesIO(data))
    except Exception as error:  # a damaged workbook raises zip, XML, key and value errors
        raise BadInput(f"it cannot be opened as an xlsx workbook ({error})") from None
    problems = []
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    sheets = [sheet for sheet in sheets if any(map(any, sheet.values))]
    for sheet in sheets:
        tops = sheet.iter_rows(max_row=_HEADER_WITHIN, values_only=True)
        try:
            top, header = _header(
                (number, [str(value or "") for value in row]) for number, row in enumerate(tops, 1)
            )
        except BadInput as error:
            problems.append(f"sheet {sheet.title!r}: {error}")
        else:
            yield from _sheet_rows(sheet, formulas[sheet.title], top, header)
    if len(problems) == len(sheets):
        raise BadInput("; ".join(problems) or "there are no questions in it")
    if problems:
        log.warning("%s: left out %s", name, "; ".join(problems))


def _sheet_rows(sheet: Any, formulas: Any, top: int, header: list[str]) -> Iterator[Row]:
    roles = fields(tuple(header))
    needed = {name for names in roles.values() for name in names}
    # A passage merged over several rows belongs to each of their questions.
    merged = {
        at: (area.min_row, area.min_col)
        for area in sheet.merged_cells.ranges
        for at in area.cells
        if at[1] == area.min_col
    }
    for number, row in enumerate(sheet.iter_rows(min_row=top + 1), top + 1):
        if not any(str(cell.value).strip() for cell in row if cell.value is not None):
            continue
        place = f"sheet {sheet.title!r}, row {number}"
        cells = [sheet.cell(*merged.get((number, c.column), (number, c.column))) for c in row]
        context = str(cells[header.index(roles["context"][0])].value)
        texts = []
        for name, cell in zip(header, cells, strict=True):
            unsaved = cell.value is None and formulas[cell.coordinate].data_type == "f"
            if name in needed and (cell.data_type == "e" or (unsaved and cell.data_type == "n")):
                raise BadInput(
                    f"{place}: cell {cell.coordinate} holds an error or an uncalculated formula"
                )
            spellings = _spellings(cell.value, cell.number_format)
            if name in roles.get("answer", []):
                # The spreadsheet retyped the answer; the passage shows how it was written.
                found = [
                    s for s in spellings if re.search(rf"(?<!\d){re.escape(s)}(?!\d)", context)
                ]
                if not found and cell.is_date:
                    raise BadInput(
                        f"{place}: the answer was stored as a date or time ({cell.value}) that is "
                        "not in the passage. Format the column as text and type it again."
                    )
                spellings = found or spellings
            texts.append(spellings[0])
        if texts != header:
            yield _row(place, header, texts)


def _spellings(value: Any, style: str) -> list[str]:
    """How a cell's value may have been typed, the likeliest first."""
    if isinstance(value, bool):
        return ["YES" if value else "NO"]
    if isinstance(value, datetime.date):
        forms = _DATES.split("|")
        if value.day == 1 and "d" not in style.lower():
            forms = _MONTHS.split("|") + forms
        if "y" not in style.lower():
            forms += _DAYS.split("|")
        return [form.format(value, y=value.year, m=value.month, d=value.day) for form in forms]
    if isinstance(value, datetime.time):
        return [f"{value:%H:%M:%S}", f"{value:%H:%M}", f"{value.hour}:{value:%M}"]
    if isinstance(value, int | float):
        number, unit = (value * 100, "%") if "%" in style else (value, "")
        forms = [f"{number:.15g}", f"{number:,.15g}"]
        if shown := re.search(r"(0+)(?:\.(0+))?", style):
            decimals = len(shown[2] or "")
            fixed = f"{number:{',' if ',' in style else ''}.{decimals}f}"
            forms.insert(0, fixed.zfill(len(shown[0])))
        return [form + unit for form in forms]
    from openpyxl.utils.escape import unescape  # Excel stores a carriage return as _x000D_

    return ["" if value is None else unescape(str(value))]


def _header(candidates: Iterable[tuple[Any, list[str]]]) -> tuple[Any, list[str]]:
    """The first candidate that names a question and a context, and where it was found."""
    best: list[str] = []
    for where, cells in candidates:
        roles = fields(tuple(cells))
        if "question" in roles and "context" in roles:
            for name in (name for names in roles.values() for name in names):
                if cells.count(name) > 1:
                    raise BadInput(f"two columns are headed {name!r}; rename one")
            return where, cells
        if len(roles) > len(fields(tuple(best))) or not any(best):
            best = cells
    missing = [role for role in ("question", "context") if role not in fields(tuple(best))]
    raise BadInput(
        f"there is no {' and no '.join(map(repr, missing))} column; "
        f"the headings found are {best!r:.200}"
    )


def _width(header: Sequence[str]) -> int:
    return max(index for index, name in enumerate(header, 1) if name.strip())


def _row(place: str, header: list[str], cells: list[str]) -> Row:
    names = [name if name.strip() else f"column {n}" for n, name in enumerate(header, 1)]
    row = dict(zip(names, cells + [""] * len(header), strict=False))
    # In a table this is usually meant as "the same as above", which is not for us to assume.
    if not row[fields(tuple(header))["context"][0]].strip():
        raise BadInput(f"{place}: the context is blank. Every row needs its passage.")
    return place, row
