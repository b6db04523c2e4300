import json
import subprocess
import sys
from pathlib import Path

import pytest

from mrclib.cli import main

TABLE = """编号,问题,文章,答案
007,何时建成？,站点于1987年建成。,1987年
008,是否建成？,站点于1987年建成。,是
"""


@pytest.fixture
def mrc(capsys):
    def call(line, code=0):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        output = capsys.readouterr()
        assert stop.value.code == code, output.err
        return output.err if code else output.out

    Path("own.csv").write_text(TABLE, encoding="gb18030")
    return call


def test_a_spreadsheet_becomes_a_reader_that_answers(mrc):
    assert [json.loads(line)["kind"] for line in mrc("convert own.csv").splitlines()] == [
        "span",
        "yes",
    ]
    mrc("train own.csv --out reader --profile smoke -p steps 60 -p null_bias -1")
    predictions = mrc("predict reader own.csv")
    assert json.loads(predictions) == {"007": "1987年", "008": "YES"}
    Path("said.json").write_text(mrc("predict reader own.csv --submission cail"), encoding="utf-8")
    assert json.loads(mrc("score own.csv said.json --metric cail"))["f1"] == 100
    answer = json.loads(mrc("ask reader --question 何时建成？ --context 站点于1987年建成。"))
    assert (answer["text"], answer["kind"], answer["start"], answer["end"]) == (
        "1987年",
        "span",
        3,
        8,
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train scimeta --out r -p epsilom 1", "Did you mean 'epsilon'"),
        ("train scimeta --out r -p steps", "name and a value"),
        ("train scimeta --out . --profile smoke", "other files"),
        ("study --only 42", "Unknown notebook"),
        ("study --train allways", "Choose from"),
        ("study -p rows GRU", "--only"),
        ("predict nowhere own.csv", "not a saved reader"),
        ("score own.csv absent.json --metric cail", "absent.json"),
        ("score own.csv own.csv --metric cmcr", "Did you mean 'cmrc'"),
    ],
)
def test_a_mistake_gets_a_message_and_writes_nothing(mrc, line, message):
    assert message in mrc(line, code=1)
    assert [path.name for path in Path().iterdir()] == ["own.csv"]


def test_a_reader_can_be_saved_where_results_would_go(mrc):
    assert json.loads(mrc("train scimeta --out out --profile smoke"))["questions"] == 24
    assert Path("out/reader.json").exists()


def test_fetch_names_what_it_has(mrc):
    assert mrc("fetch --profile smoke") == "tiny\n"


@pytest.mark.parametrize("line", ["--help", "score own.csv said.json --metric cmrc"])
def test_light_commands_do_not_import_torch(mrc, line):
    Path("said.json").write_text('{"007": "1987"}', encoding="utf-8")
    command = [sys.executable, "-X", "importtime", "-m", "mrclib", *line.split()]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert "torch" not in imported
