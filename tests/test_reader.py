import json

import pytest
import tiny
import torch

import mrclib
from mrclib import Answer, Reader, registry
from mrclib.errors import BadInput
from mrclib.reader import MAX_CHARACTERS


@pytest.fixture(scope="module")
def reader():
    made = tiny.reader(layers="attention,bigru")
    made.kinds = frozenset(["span"])
    return made


def test_an_answer_is_a_slice_of_the_passage():
    context = "🌧 站点在 北京，Ünï 𠮷 GPS\r\n记\ud83d录。"
    [answer] = tiny.oracle().predict([tiny.example(context, "北京，Ünï 𠮷 GPS")])
    assert answer.text == context[answer.start : answer.end] == "北京，Ünï 𠮷 GPS"


@pytest.mark.parametrize("context", ["", " \n", "\u200b"])
def test_an_empty_passage_has_no_answer(context):
    answer = tiny.reader(null_bias=-50).answer("什么？", context)
    assert (answer.text, answer.kind, answer.start) == ("", "none", None)


def test_a_question_longer_than_the_window(reader):
    assert reader.answer("什么" * 500, "时间范围").text in "时间范围"


def test_one_question_a_batch_and_the_top_k_agree(reader):
    questions, contexts = zip(*((e["question"], e["context"]) for e in tiny.examples()[:9]))  # noqa: B905
    together = reader.answer(list(questions), list(contexts))
    for question, context, answer in zip(questions, contexts, together, strict=True):
        top = reader.answer(question, context, top_k=3)
        assert (top[0].start, top[0].end) == (answer.start, answer.end)
        assert top[0].confidence == pytest.approx(answer.confidence, rel=1e-3)
        assert top[0].confidence >= top[1].confidence >= top[2].confidence
        assert len({(each.start, each.end) for each in top}) == 3


def test_an_answer_is_found_at_the_end_of_100_000_characters():
    [answer] = tiny.oracle().predict([tiny.example("数据" * 50_000 + "时间", "时间")])
    assert (answer.text, answer.start) == ("时间", 100_000)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((" ", "时间"), "empty"),
        (("什么", "数" * (MAX_CHARACTERS + 1)), "limit"),
        ((["a", "b"], ["c"]), "2 questions for 1"),
        ((["a"], [None]), "text"),
        (("a", None), "text"),
        (("a", "b", 0), "top_k"),
    ],
    ids=range(6),
)
def test_bad_arguments_are_named(reader, arguments, message):
    with pytest.raises(BadInput, match=message):
        reader.answer(*arguments)


def test_the_display_keeps_text_as_text():
    page = Answer("<b>", "span", 2, 5, 0.5, "<script>?", "a <b> $1 and $2")._repr_html_()
    assert "<mark>&lt;b&gt;</mark>" in page
    assert "<script>" not in page
    assert "$1" not in page


def test_a_saved_reader_answers_the_same(reader, tmp_path):
    reader.save(tmp_path / "reader")
    reader.save(tmp_path / "reader")
    loaded = Reader.load(tmp_path / "reader")
    assert loaded.predict(tiny.examples()) == reader.predict(tiny.examples())
    assert {path.suffix for path in (tmp_path / "reader").iterdir()} == {".json", ".safetensors"}


def test_a_layer_of_one_s_own_is_saved_and_asked_for(tmp_path, monkeypatch):
    monkeypatch.setitem(registry._PARTS, "layer", dict(registry._PARTS["layer"]))

    @mrclib.register("layer", "mix")
    class Mix(torch.nn.Linear):
        def __init__(self, width, config):
            super().__init__(width, width)

        def forward(self, hidden, mask):
            return super().forward(hidden)

    made = tiny.reader(layers="mix")
    made.save(tmp_path / "reader")
    assert torch.equal(
        Reader.load(tmp_path / "reader").model.layers[0].weight, made.model.layers[0].weight
    )
    del registry._PARTS["layer"]["mix"]
    with pytest.raises(BadInput, match=r"'mix'.*register"):
        Reader.load(tmp_path / "reader")


def test_saving_never_overwrites_a_folder_that_is_not_a_reader(reader, tmp_path):
    (tmp_path / "config.json").write_text("mine", encoding="utf-8")
    with pytest.raises(BadInput, match="other files"):
        reader.save(tmp_path)
    assert (tmp_path / "config.json").read_text(encoding="utf-8") == "mine"


@pytest.mark.parametrize(
    "file", ["model.safetensors", "reader.json", "config.json", "tokenizer.json"]
)
def test_a_damaged_reader_says_so(reader, tmp_path, file):
    reader.save(tmp_path / "reader")
    path = tmp_path / "reader" / file
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(BadInput, match="damaged"):
        Reader.load(tmp_path / "reader")


def test_no_layer_is_ever_left_random(reader, tmp_path):
    reader.save(tmp_path / "reader")
    path = tmp_path / "reader" / "reader.json"
    card = json.loads(path.read_bytes())
    card["config"]["layers"].append("gru")
    path.write_text(json.dumps(card), encoding="utf-8")
    with pytest.raises(BadInput, match="Missing key"):
        Reader.load(tmp_path / "reader")
