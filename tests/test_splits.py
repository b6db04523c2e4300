import json
from collections import Counter

import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st

from mrclib import Config
from mrclib.data import scimeta
from mrclib.data.splits import gist, sample, set_aside, split, without
from mrclib.errors import BadInput


def passages(examples):
    return {gist(example["context"]) for example in examples}


def assert_disjoint(data):
    groups = [passages(part) for part in (data.train, data.pool, data.scored)]
    assert len(set.union(*groups)) == sum(map(len, groups))


def test_the_embedded_set_is_what_its_card_says():
    examples = scimeta.examples()
    assert Counter(e["kind"] for e in examples) == {"span": 700, "yes": 75, "no": 75, "none": 150}
    assert len({example["id"] for example in examples}) == 1000
    assert len(passages(examples)) == 200
    assert all(150 <= len(example["context"]) <= 600 for example in examples)
    assert len(passages(scimeta.examples("dev")) - passages(scimeta.examples("train"))) == 50


def test_every_offset_of_the_embedded_set_is_right_before_any_repair():
    spans = [
        (paragraph["context"], answer)
        for file in scimeta.FILES
        for record in json.loads(file.read_bytes())["data"]
        for paragraph in record["paragraphs"]
        for question in paragraph["qas"]
        for answer in question["answers"]
        if answer["text"] not in ("YES", "NO")
    ]
    assert sum(text.startswith(a["text"], a["answer_start"]) for text, a in spans) == 700


@pytest.mark.parametrize("scored", ["dev", "tuning"])
def test_training_the_pool_and_scoring_share_no_passage(scored):
    data = split(tiny.config(pool=100, sample=None, scored=scored))
    assert_disjoint(data)
    assert len(data.pool) >= 100
    assert all(e["kind"] is None and not e["answers"] for e in data.pool)
    assert bool(passages(data.scored) & passages(scimeta.examples("dev"))) == (scored == "dev")


@pytest.mark.parametrize("name", ["squad2", "cail2019", "cmrc2018", "drcd"])
def test_the_laptop_splits_of_the_benchmarks(benchmark_folder, name):
    data = split(Config(data=name))
    assert_disjoint(data)
    assert len(data.scored) == 1000
    assert len(data.train) > 3000


@given(st.randoms(), st.integers(1, 40))
def test_choices_do_not_depend_on_a_file_s_order(random, count):
    shuffled = random.sample(tiny.examples(), 40)
    assert set_aside(shuffled, count) == set_aside(tiny.examples(), count)
    assert sample(shuffled, count) == sample(tiny.examples(), None)[:count]


def test_a_retyped_passage_or_a_copied_question_is_kept_out():
    dev = [tiny.example("The mill shut in 1987.", "1987", "When did it shut?")]
    train = [
        tiny.example("the mill  shut in １９８７.\r\n", "mill", "What shut?", id="same passage"),
        tiny.example("It shut in 1987, sadly.", "1987", "When did it shut?", id="same question"),
        tiny.example("The inn shut in 2001.", "2001", "When did it shut?", id="same words"),
    ]
    assert [example["id"] for example in without(train, dev, "training")] == ["same words"]


def write(path, examples):
    path.write_text("".join(json.dumps(each) + "\n" for each in examples), encoding="utf-8")
    return path


def test_a_user_s_files_are_kept_apart(tmp_path):
    everything = scimeta.examples()[:200]
    own = write(tmp_path / "own.jsonl", everything[:150])
    data = split(tiny.config(data=own, pool_file=write(tmp_path / "pool.jsonl", everything)))
    assert_disjoint(data)
    assert min(map(len, (data.train, data.pool, data.scored))) > 0


def test_a_pool_takes_no_more_than_half():
    data = split(tiny.config(pool=5000))
    assert len(data.pool) == pytest.approx(len(data.train), abs=12)


def test_a_file_without_labels_cannot_be_trained_on(tmp_path):
    unlabelled = write(tmp_path / "pool.jsonl", split(tiny.config(pool=20)).pool)
    with pytest.raises(BadInput, match="no labelled question"):
        split(tiny.config(data=unlabelled))


def test_a_file_s_repairs_are_reported_once(tmp_path, caplog):
    shifted = write(tmp_path / "own.jsonl", [tiny.example("a b c", "b", start=0)])
    split(tiny.config(data=shifted))
    assert caplog.text.count("offset repaired") == 1
