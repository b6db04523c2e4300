import csv
import datetime
import gzip
import io
import json
import subprocess
import sys

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrclib.data.examples import to_dataset
from mrclib.data.files import read, read_domains
from mrclib.data.predictions import read_predictions, write_predictions
from mrclib.errors import BadInput

LAKE = "青石湖位于县城北面，面积十二平方公里，湖水是淡水。"
MILL = 'The mill, called "Old Tom", closed in May.\nGaps are marked N/A.'
HEADER = ["id", "question", "context", "answer"]
ROWS = [
    ["007", "湖在哪里？", LAKE, "县城北面"],
    ["008", "湖水是咸水吗？", LAKE, "NO"],
    ["009", "Who built it?", MILL, ""],
    ["010", "What marks a gap?", MILL, "N/A"],
]
LABELS = [
    ("span", [{"text": "县城北面", "start": 5}]),
    ("no", [{"text": "NO", "start": None}]),
    ("none", []),
    ("span", [{"text": "N/A", "start": 59}]),
]
EXAMPLES = [
    {"id": key, "question": question, "context": context, "kind": kind, "answers": answers}
    for (key, question, context, _), (kind, answers) in zip(ROWS, LABELS, strict=True)
]


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode("utf-8"))
        return path

    return write


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def lines(rows):
    return "\n".join(json.dumps(row, ensure_ascii=False) for row in rows)


def workbook(rows, edit=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    edit(book.active)
    data = io.BytesIO()
    book.save(data)
    return data.getvalue()


def one(context, text, start=None):
    row = {"question": "?", "context": context, "answers": [{"text": text, "answer_start": start}]}
    return read([row])[0]


def squad():
    paragraphs = [
        {"context": c, "qas": [{"id": i, "question": q, "answers": [{"text": a}] if a else []}]}
        for i, q, c, a in ROWS
    ]
    return json.dumps({"version": "1", "data": [{"paragraphs": paragraphs}]}, indent=1)


def cmrc():
    return json.dumps(
        [
            {
                "context_id": "c",
                "context_text": c,
                "qas": [{"query_id": i, "query_text": q, "answers": [a]}],
            }
            for i, q, c, a in ROWS
        ]
    )


FLAT = [
    {"id": i, "question": q, "context": c, "answers": {"text": [a] if a else []}}
    for i, q, c, a in ROWS
]
PLAIN = table([HEADER, *ROWS])
SAME = {
    "squad.json": squad(),
    "squad.json.gz": gzip.compress(squad().encode()),
    "bom.json": squad().encode("utf-8-sig"),
    "cmrc.json": cmrc(),
    "flat.json": json.dumps(FLAT),
    "flat.jsonl": lines(FLAT) + "\r\n\r\n",
    "lines.json": lines(FLAT),
    "own.jsonl": lines(EXAMPLES),
    "no-suffix": lines(EXAMPLES),
    "plain.csv": PLAIN,
    "plain.CSV.gz": gzip.compress(PLAIN.encode()),
    "gbk.csv": table([["编号", "问题", "文章", "答案"], *ROWS]).encode("gbk"),
    "unicode.txt": table([HEADER, *ROWS], delimiter="\t").encode("utf-16"),
    "european.csv": table([HEADER, *ROWS, [""] * 4], delimiter=";").encode("utf-8-sig"),
    "title.tsv": table([["Round 2, checked"], [], HEADER, *ROWS], delimiter="\t"),
    "names.csv": table([["QID", " Query", "Passage Text", "Gold_Answer (optional)"], *ROWS]),
    "joined.csv": table([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "indexed.csv": table([["", *HEADER], *([n, *row] for n, row in enumerate(ROWS))]),
    "lists.csv": table([HEADER, *([*row[:3], [row[3]] if row[3] else []] for row in ROWS)]),
    "book.xlsx": workbook([["Round 2"], [], HEADER, *ROWS]),
}


@pytest.mark.parametrize("name", SAME)
def test_every_form_gives_the_same_examples(save, name):
    assert read(save(name, SAME[name])) == EXAMPLES


def test_datasets_frames_and_parquet_read_back(tmp_path):
    examples = [*EXAMPLES, {**EXAMPLES[0], "id": "new", "kind": None, "answers": []}]
    dataset = to_dataset(examples)
    dataset.to_parquet(tmp_path / "a.parquet")
    dataset.to_json(tmp_path / "a.jsonl")
    assert read(dataset) == read(dataset.with_format("numpy")) == examples
    assert read(dataset.to_pandas()) == examples
    assert read(tmp_path / "a.parquet") == read(tmp_path / "a.jsonl") == examples
    assert to_dataset([]).features == dataset.features


def test_a_frame_with_blanks_and_floats():
    import pandas

    frame = pandas.DataFrame({"question": "?", "context": "Limit 80.", "answer": [80, None]})
    assert [e["answers"] for e in read(frame)] == [[{"text": "80", "start": 6}], []]


BROKEN = {
    "cut.json": (squad()[:200], r"line \d+, column \d+.*cut short"),
    "cut.json.gz": (gzip.compress(squad().encode())[:-20], "cut short"),
    "cut.xlsx": (SAME["book.xlsx"][:500], "xlsx"),
    "cut.parquet": (b"PAR1abc", "Parquet"),
    "cut.csv": ("question,context,answer\nWhen?,It clo", "line 2.*cut short"),
    "character.csv": (table([HEADER, ROWS[0]]).encode()[:-3], "line 2.*UTF-8"),
    "empty.json": ("", "no questions"),
    "header.csv": (table([HEADER]), "no questions"),
    "twice.csv": (table([HEADER, ROWS[0], ROWS[0]]), "line 3.*'007'.*line 2"),
    "passage.csv": ("id,question,answer\n1,Where?,north\n", "no 'context' column"),
    "passage.jsonl": (lines([FLAT[0], {"question": "?"}]), "line 2.*no 'context' field"),
    "columns.csv": ("question,context,answer,answer\n?,a b,a,b\n", "two columns"),
    "comma.csv": ("question,context,answer\nWhen?,Well, in May.,May\n", "line 2.*more cells"),
    "quote.csv": ('question,context\nWhen?,"In May.\nWho?,Tom.\n', "line 2.*quotation"),
    "ditto.csv": (table([HEADER, ROWS[2], ["2", "?", "", "May"]]), "line 4.*context is blank"),
    "question.csv": (table([HEADER, ["1", " ", LAKE, ""]]), "line 2.*question is blank"),
    "heading.csv": (table([[*HEADER[:3], "结果"], *ROWS]), "'结果' seems"),
    "heading.jsonl": (lines([{"question": "?", "context": "a", "my_answ": [1]}]), "'my_answ'"),
    "start.csv": ("question,context,answer,start\n?,a b,b,near 2\n", "line 2.*'near 2'"),
    "array.csv": (table([HEADER, ["1", "?", "a", "{'text': array(['a'])}"]]), "line 2.*list"),
    "kind.jsonl": (lines([{**EXAMPLES[0], "kind": "none"}]), "disagrees"),
    "half.json": ('{"question": "?", "context": "a\\ud83c"}', "half a character"),
    "number.json": ('{"data": [3]}', r"data\[0\].*not 3"),
    "old.xls": (b"\xd0\xcf\x11\xe0", "save it as"),
    "formula.xlsx": (workbook([HEADER, [1, "?", "a", "=C2"]]), "row 2.*D2"),
    "error.xlsx": (workbook([HEADER, [1, "?", "a", "#REF!"]]), "row 2.*D2"),
    "date.xlsx": (workbook([HEADER, [1, "?", "3-4", datetime.date(2020, 3, 4)]]), "row 2.*date"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_an_error_names_the_file_the_place_and_the_cause(save, name):
    content, message = BROKEN[name]
    with pytest.raises(BadInput, match=f"{name}: .*{message}"):
        read(save(name, content))


def test_a_missing_file(tmp_path):
    with pytest.raises(BadInput, match=r"gone\.csv: it cannot be opened"):
        read(tmp_path / "gone.csv")


@pytest.mark.parametrize(
    ("encoding", "context"),
    [
        ("gbk", LAKE),
        ("big5", "這座圖書館位於臺北市，收藏許多歷史文獻。"),
        ("cp1252", "The café’s owner lives in Besançon."),
    ],
)
def test_a_guessed_encoding_is_announced(save, caplog, encoding, context):
    path = save("a.csv", table([["question", "context"], ["?", context]]).encode(encoding))
    assert read(path)[0]["context"] == context
    assert "not UTF-8" in caplog.text


def test_a_long_cell_with_its_only_accent_at_the_end(save):
    context = "word " * 60_000 + "café"
    path = save("a.csv", table([HEADER, ["1", "?", context, "café"]]))
    assert read(path)[0]["answers"] == [{"text": "café", "start": 300_000}]


def test_spaces_after_commas(save):
    example = read(save("a.csv", 'question, context, answer\nWhen?, "Well, in May.", May\n'))[0]
    assert (example["context"], example["answers"][0]["start"]) == ("Well, in May.", 9)


def test_several_answer_columns(save):
    path = save("a.csv", "question,context,answer 1,answer 2\n?,a b,a,b\n?,a b,b,\n")
    assert [[a["text"] for a in e["answers"]] for e in read(path)] == [["a", "b"], ["b"]]


def test_no_answer_column_means_unlabelled(save, caplog):
    (example,) = read(save("a.csv", "title,question,context,batch\nMill,When?,Mill 1 closed.,1\n"))
    assert (example["id"], example["kind"]) == ("question-1", None)
    assert "ignored: ['batch']" in caplog.text


@pytest.mark.parametrize(
    ("value", "style", "text"),
    [
        (1987, "General", "1987"),
        (4.9, "0.00", "4.90"),
        (0.35, "0%", "35%"),
        (12000, "#,##0", "12,000"),
        (7, "000", "007"),
        (datetime.date(2020, 3, 4), "yyyy-mm-dd", "2020年3月4日"),
        (datetime.date(2020, 3, 1), "mmm-yy", "March 2020"),
        (datetime.time(9, 30), "h:mm", "9:30"),
        ("a_x000D_\nb", "General", "a\r\nb"),
    ],
)
def test_xlsx_answers_are_spelt_as_in_the_passage(save, value, style, text):
    def edit(sheet):
        sheet["D2"].number_format = style

    context = f"It is {text}.".replace("\r", "_x000D_")
    (example,) = read(save("a.xlsx", workbook([HEADER, [17, "?", context, value]], edit)))
    assert (example["id"], example["answers"]) == ("17", [{"text": text, "start": 6}])


def test_xlsx_merged_passages_and_other_sheets(save, caplog):
    def edit(sheet):
        sheet.merge_cells("C2:C3")
        sheet.parent.create_sheet("Notes").append(["Read me"])
        more = sheet.parent.create_sheet("More")
        for row in [HEADER, *ROWS[2:]]:
            more.append(row)

    assert read(save("a.xlsx", workbook([HEADER, *ROWS[:2]], edit))) == EXAMPLES
    assert "left out sheet 'Notes'" in caplog.text


@pytest.mark.parametrize(
    ("context", "text", "given_start", "kind", "start"),
    [
        ("ab, ab, ab", "ab", 5, "span", 4),
        ("🌧🌧🌧 ab ab", "ab", 7, "span", 7),
        ("🌧🌧🌧🌧 ab ab", "ab", 9, "span", 5),
        ("\r\n\r\nab ab\r\n", "ab", 2, "span", 4),
        ("ab \r\n\r\nab", "ab", 5, "span", 7),
        ("ab ab ", " ab ", 2, "span", 3),
        ("In 1980, 80 left.", 80, None, "span", 9),
        ("three", "3", 0, "span", None),
        ("It emits NO gas.", "NO", 9, "span", 9),
        ("It emits NO gas.", "NO", "10", "span", 9),
        ("It emits NO gas.", "NO", -1, "no", None),
        ("A note.", "no", 0, "no", None),
        (LAKE, "是", None, "yes", None),
        (LAKE, "是", 21, "span", 21),
        (LAKE, "否。", None, "no", None),
        (LAKE, True, None, "yes", None),
    ],
)
def test_offsets_and_kinds(context, text, given_start, kind, start):
    example = one(context, text, given_start)
    assert (example["kind"], example["answers"][0]["start"]) == (kind, start)


def test_a_number_keeps_its_spelling(save):
    path = save("a.json", '{"id": 1, "question": "?", "context": "4.90 m", "answers": [4.90]}')
    assert read(path)[0]["answers"] == [{"text": "4.90", "start": 0}]


def test_references_that_disagree_are_all_kept(save):
    qas = [
        {"id": "a", "question": "?", "is_impossible": "false", "answers": ["", "yes", "May"]},
        {"id": "b", "question": "?", "is_impossible": "true", "answers": ["May", ""]},
        {"id": "c", "question": "?", "is_impossible": "false", "answers": ["", ""]},
        {"id": "d", "question": "?", "is_impossible": True, "plausible_answers": ["May"]},
    ]
    case = {"domain": "civil", "paragraphs": [{"context": MILL, "qas": qas}]}
    path = save("a.json", json.dumps({"data": [case]}))
    assert [(e["kind"], [a["text"] for a in e["answers"]]) for e in read(path)] == [
        ("none", ["", "YES", "May"]),
        ("span", ["May", ""]),
        ("none", []),
        ("none", []),
    ]
    assert read_domains(path) == dict.fromkeys("abcd", "civil")


def test_repairs_are_counted_in_one_message(caplog):
    rows = [{"id": n, "question": "?", "context": "a b", "answer": "b", "start": 0} for n in "1234"]
    read([*rows, {**rows[0], "id": "x", "answer": "c"}, {**rows[0], "id": "y", "context": ""}])
    (message,) = caplog.messages
    assert "offset repaired: 4 (1, 2, 3, ...)" in message
    assert "not trained on: 2 (x, y)" in message
    assert "blank passage: 1 (y)" in message


texts = st.lists(st.sampled_from([*'ab 是北🌧,"\n', "\r\n", "NO", "yes"]), max_size=8).map("".join)
references = st.lists(st.fixed_dictionaries({"text": texts, "start": st.integers(-1, 12)}))


@given(texts, references)
def test_offsets_hold_and_examples_read_back(context, answers):
    (example,) = read([{"question": "?", "context": context, "answers": answers}])
    assert example["context"] == context
    for answer in example["answers"]:
        if answer["start"] is not None:
            assert context.startswith(answer["text"], answer["start"])
    assert read([example]) == [example]


@given(texts, texts, st.sampled_from(",;\t"))
def test_a_table_gives_what_its_rows_give(tmp_path_factory, context, answer, separator):
    row = ["1", "?", f"{context}.", answer]
    path = tmp_path_factory.getbasetemp() / "property.csv"
    path.write_bytes(table([HEADER, row], delimiter=separator).encode("utf-8"))
    assert read(path) == read([dict(zip(HEADER, row, strict=True))])


@pytest.mark.parametrize(
    ("metric", "written"),
    [
        ("cmrc", {"id": "北京", "2": ""}),
        ("cail", [{"id": "id", "answer": "北京"}, {"id": "2", "answer": ""}]),
    ],
)
def test_predictions_read_back(save, metric, written):
    text = write_predictions({"id": "北京", "2": ""}, metric)
    assert json.loads(text) == written
    assert read_predictions(save("p.json", text)) == {"id": "北京", "2": ""}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": "x", "a": "y"}', "'a' occurs twice"),
        ('[{"id": 1, "answer": "x"}, {"id": "1", "answer": "y"}]', "'1' occurs twice"),
        ('{"a": ["x"]}', "answer to 'a' should be text"),
        ('["x"]', "item 1"),
        ("", "empty"),
    ],
)
def test_bad_predictions(save, content, message):
    with pytest.raises(BadInput, match=rf"p\.json: .*{message}"):
        read_predictions(save("p.json", content))


def test_reading_json_and_scoring_import_nothing_slow(save):
    code = (
        "import sys, mrclib.metrics, mrclib.data.benchmarks, mrclib.data.files as files;"
        "mrclib.metrics.score(files.read(sys.argv[1]), {}, 'squad2');"
        "print(*{'torch', 'pandas', 'datasets', 'evaluate', 'nltk'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, save("a.json", squad())]
    assert subprocess.run(command, capture_output=True, check=True).stdout.split() == []


def test_known_faulty_files(cases_folder):
    cases = json.loads((cases_folder / "expected.json").read_text(encoding="utf-8"))
    assert cases
    for name, case in cases.items():
        if "error" in case:
            with pytest.raises(BadInput, match=case["error"]):
                read(cases_folder / name)
            continue
        found = [
            {"id": e["id"], "kind": e["kind"], **(e["answers"][0] if e["kind"] == "span" else {})}
            for e in read(cases_folder / name)
        ]
        assert found == case["examples"], name


@pytest.mark.parametrize("gap", ["\u00a0", "\n", "  ", "\u3000"])
def test_an_answer_typed_with_a_plain_space_is_found(gap):
    [example] = read([{"question": "When?", "context": f"In May{gap}1987.", "answer": "May 1987"}])
    assert example["answers"] == [{"text": f"May{gap}1987", "start": 3}]
