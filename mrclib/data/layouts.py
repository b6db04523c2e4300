"""Finds the questions in nested or flat data, whatever its fields are called."""

import ast
import json
import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import zip_longest
from numbers import Real
from typing import Any, get_args

from mrclib.data.examples import YES_NO, Kind, Record, Span
from mrclib.errors import BadInput

log = logging.getLogger(__name__)

Row = tuple[str, Mapping[Any, Any]]  # a place to name in messages, and the fields found there

# Compared without case, spaces or punctuation. Where a row has two, the earlier name wins.
NAMES = {
    "id": "questionid queryid qid qasid id uid 问题编号 問題編號 问题id 编号 編號 题号 序号 序號",
    "question": "question questions questiontext querytext query q 问题 問題 问句 提问 题目 題目",
    "context": "context contexts contexttext passage passagetext paragraph document article story "
    "content text 上下文 段落 篇章 文章 原文 正文 文本 材料 文档 内容 內容",
    "answer": "answers answer answertext answerstext goldanswer correctanswer referenceanswer "
    "groundtruth ans a 答案 标准答案 標準答案 参考答案 參考答案 正确答案 正確答案 回答",
    "start": "answerstart answersanswerstart start startindex startposition offset "
    "答案起始位置 答案位置 起始位置 开始位置 開始位置",
    "kind": "kind",
    "impossible": "isimpossible",
}
_FURTHER_ANSWER = re.compile(r"(answer|答案)\d+")
_METADATA = re.compile(r"title|标题|標題|source|来源|url|domain|plausibleanswers")
_WRITTEN_LIST = re.compile(r"""\s*(\{\s*['"]|\[\s*['"{\]]).*""", re.DOTALL)


def _plain(name: object) -> str:
    """`Answer (required) ` becomes `answer`."""
    name = unicodedata.normalize("NFKC", str(name)).lower()
    return re.sub(r"\((required|optional|必填|选填|可选)\)|[\W_]", "", name)


@lru_cache(maxsize=256)
def fields(names: tuple[Any, ...]) -> dict[str, list[Any]]:
    """Which of `names` play each role. Only answers have several: answer, answer 2, ..."""
    plain = [(name, _plain(name)) for name in names]
    found = {}
    for role, spellings in NAMES.items():
        for spelling in spellings.split():
            if matches := [name for name, simple in plain if simple == spelling]:
                found[role] = matches
                break
    if further := [name for name, simple in plain if _FURTHER_ANSWER.fullmatch(simple)]:
        found["answer"] = found.get("answer", []) + further
    return found


def walk(node: Any, place: str, inherited: Mapping[str, Any] | None = None) -> Iterator[Row]:
    """One row a question, from SQuAD's nesting, CMRC's, or a flat list."""
    if isinstance(node, list):
        for index, child in enumerate(node):
            yield from walk(child, f"{place}[{index}]", inherited)
        return
    if not isinstance(node, Mapping):
        raise BadInput(f"{place}: expected a question and its passage, not {node!r:.40}")
    inherited = dict(inherited or {})
    for key in ("data", "paragraphs", "qas"):
        if isinstance(node.get(key), list):
            if "domain" in node:
                inherited["domain"] = node["domain"]
            if names := fields(tuple(node)).get("context"):
                inherited["context"] = node[names[0]]
            yield from walk(node[key], f"{place}.{key}", inherited)
            return
    yield place, {**inherited, **node}


def records(rows: Iterable[Row], name: str) -> Iterator[Record]:
    """The record in each row."""
    labelled = False
    others: defaultdict[Any, list[tuple[Any, str]]] = defaultdict(list)
    for place, row in rows:
        roles = fields(tuple(row))
        try:
            record = _record(place, row, roles)
        except BadInput as error:
            raise BadInput(f"{place}: {error}") from None
        labelled = labelled or "answer" in roles
        if not labelled:
            used = [names[0] for role, names in roles.items() if role != "start"]
            for key, value in row.items():
                if key not in used and value not in (None, ""):
                    others[key].append((value, record.context))
        yield record
    if not labelled:
        _check_unlabelled(others, name)


def _check_unlabelled(others: Mapping[Any, list[tuple[Any, str]]], name: str) -> None:
    """Answers under an unknown heading must not pass for an unlabelled file."""
    unknown = [key for key in others if not _METADATA.fullmatch(_plain(key))]
    for key in unknown:
        cells = [(str(value).strip(), context) for value, context in others[key]]
        # Row numbers are found in a passage by chance.
        like_answers = sum(
            (text in context and not text.isdigit()) or text.lower() in YES_NO
            for text, context in cells
        )
        if re.search("answ|答", _plain(key)) or like_answers > len(cells) / 2:
            raise BadInput(
                f"there is no 'answer' field, but {key!r} seems to be about the answers. "
                "Name the answers' field 'answer', or remove this one if there are none."
            )
    if unknown:
        log.warning("%s has no 'answer' field, so it is unlabelled; ignored: %s", name, unknown)


def _record(place: str, row: Mapping[Any, Any], roles: Mapping[str, list[Any]]) -> Record:
    value = {role: row[names[0]] for role, names in roles.items()}
    for role in ("question", "context"):
        if role not in value:
            raise BadInput(f"there is no {role!r} field, only {list(row)}")
        if value[role] is None:
            raise BadInput(f"the {role} is blank")
    for role, names in roles.items():
        if role != "answer" and len(names) > 1:
            raise BadInput(f"{names[0]!r} and {names[1]!r} both name the {role}; keep one")
    context = as_text(value["context"], "context")
    kind = value.get("kind") if value.get("kind") in get_args(Kind) else None

    references = None
    answer = value.get("answer")
    # A blank `answer` cell means unanswerable; a null in place of a list means unlabelled.
    if "answer" in value and (answer is not None or roles["answer"] != ["answers"]):
        references = _references(answer, value.get("start"), context)
        for name in roles["answer"][1:]:
            references += _references(row[name], None, context)
        if len(roles["answer"]) > 1:
            references = [reference for reference in references if reference["text"].strip()]
        if answer in ([], "[]") and value.get("kind", "absent") in (None, ""):
            references = None  # how `mrc convert` writes an unlabelled question
    elif str(value.get("impossible")).lower() in ("true", "1"):
        references = []
    key, question = as_text(value.get("id"), "id").strip(), as_text(value["question"], "question")
    return Record(place, key, question, context, references, kind)


def _references(answer: Any, start: Any, context: str) -> list[Span]:
    """Answers as a text, a list of texts, a list of objects, or an object of lists."""
    if isinstance(answer, str) and _WRITTEN_LIST.fullmatch(answer) and answer not in context:
        answer = _written_list(answer)
    if isinstance(answer, Mapping):
        roles = fields(tuple(answer))
        names = ["text"] if "text" in answer else roles.get("answer")
        if not names:
            raise BadInput(f"an answer has no 'text' field, only {list(answer)}")
        start = answer[roles["start"][0]] if "start" in roles else None
        answer = answer[names[0]]
    if isinstance(answer, list | tuple):
        starts = start if isinstance(start, list | tuple) else [start]
        pairs = zip_longest(answer, starts[: len(answer)])
        return [span for one, at in pairs for span in _references(one, at, context)]
    if isinstance(answer, bool):
        return [Span(text="YES" if answer else "NO", start=None)]
    return [Span(text=as_text(answer, "answer"), start=_offset(start))]


def _written_list(cell: str) -> Any:
    """A list of answers that was written into one cell, as JSON or by pandas."""
    try:
        return json.loads(cell)
    except ValueError:
        try:
            return ast.literal_eval(cell)
        except (ValueError, SyntaxError):
            raise BadInput(
                f"the answer {cell!r:.60} is a list that cannot be read back. "
                "Save the data as JSON Lines or Parquet, or put plain text in the cell."
            ) from None


def _offset(value: Any) -> int | None:
    text = as_text(value, "answer's start").strip()
    with suppress(ValueError):
        if (number := float(text or -1)).is_integer():
            return int(number) if number >= 0 else None
    raise BadInput(f"the answer's start is {text!r:.40}, which is not a whole number")


def as_text(value: Any, role: str) -> str:
    """Text as it is, a number as it is written, and nothing as the empty string."""
    if isinstance(value, str):
        try:
            value.encode("utf-8")
        except UnicodeEncodeError as error:
            raise BadInput(f"the {role} has half a character at offset {error.start}") from None
        return value
    if value is None:
        return ""
    if isinstance(value, Real):
        # pandas turns a column of whole numbers into floats, and its blanks into NaN.
        return "" if value != value else str(value).removesuffix(".0")
    raise BadInput(f"the {role} should be text, not {value!r:.40}")
