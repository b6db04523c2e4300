import numpy as np
import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer

from mrclib import Config, profiles
from mrclib.data import loading
from mrclib.data.sampling import Sampler
from mrclib.data.tokens import Vocabulary
from mrclib.data.windows import NONE, Cutter, label, promising
from mrclib.errors import BadInput

TEXT = st.text("数据集的时间范围 ab1.，\n🌧\u200b", max_size=300)


def hub_vocabulary(name):
    return Vocabulary(AutoTokenizer.from_pretrained(name).backend_tokenizer)


def item(context, answer=None, **rest):
    return tiny.vocabulary().encode([tiny.example(context, answer, **rest)])[0]


@given(TEXT, TEXT, st.integers(16, 80), st.integers(0, 100), st.booleans())
def test_every_token_is_in_a_window_and_every_window_fits(context, question, size, overlap, marks):
    cutter = Cutter(tiny.vocabulary(), size, overlap, marks)
    encoded = item(context, question=question)
    windows = cutter.slide(encoded)
    covered = {token for window in windows for token in range(window.begin, window.end)}
    assert covered == set(range(len(encoded.passage.ids)))
    batch = cutter.batch(windows)
    assert max(batch.lengths) <= size
    for window, ids, inside in zip(windows, batch.ids, batch.passage, strict=True):
        assert ids[inside].tolist() == encoded.passage.ids[window.begin : window.end].tolist()


@given(st.integers(0, 199), st.integers(1, 200), st.integers(16, 64), st.integers(0, 32))
def test_gold_labels_as_scores_give_the_answer_back(start, length, window, overlap):
    context = "数据集的时间范围覆盖" * 20
    text = context[start : start + length]
    reader = tiny.oracle(window=window, overlap=overlap)
    [answer] = reader.predict([tiny.example(context, text, start=start)])
    assert (answer.kind, answer.start, answer.text) == ("span", start, text)


def test_a_window_with_half_the_answer_is_labelled_with_that_half():
    encoded = item("数" * 20 + "时间范围" * 3 + "据" * 20, "时间范围" * 3, question="集")
    first, second = Cutter(tiny.vocabulary(), 30, 0).slide(encoded)
    assert label(first, 3) == (23, NONE)
    assert label(second, 3) == (NONE, 3 + 31 - second.begin)


@pytest.mark.parametrize("profile", ["laptop", "paper"])
@pytest.mark.parametrize("name", ["squad2", "cail2019", "cmrc2018", "drcd"])
def test_every_locatable_dev_answer_comes_back(benchmark_folder, name, profile):
    config = Config(profile=profile, data=name)
    words = hub_vocabulary(profiles.DATA[name]["encoder"])
    examples = loading.examples(name, "dev")
    reader = tiny.oracle(words, window=config.window, overlap=config.overlap)
    exact = spans = 0
    for example, item, answer in zip(
        examples, words.encode(examples), reader.predict(examples), strict=True
    ):
        gold = next((each for each in example["answers"] if each["start"] is not None), None)
        if example["kind"] != "span":
            assert answer.kind == example["kind"], example["id"]
        elif gold:
            # An answer that begins or ends inside a token comes back with that token whole.
            begin, end = gold["start"], gold["start"] + len(gold["text"])
            touched = [(a, b) for a, b in item.passage.offsets.tolist() if a < end and b > begin]
            assert (answer.start, answer.end) == (touched[0][0], touched[-1][1]), example["id"]
            spans, exact = spans + 1, exact + (answer.text == gold["text"])
    assert exact > 0.98 * spans > 3000


def test_capitals_are_not_unknown_to_bert_base_chinese():
    words = hub_vocabulary(profiles.CHINESE)
    upper, lower = words.tokenize(["GPS定位", "gps定位"])
    assert upper.ids.tolist() == lower.ids.tolist()
    assert words.tokenizer.token_to_id("[UNK]") not in upper.ids


def test_a_cased_vocabulary_keeps_its_capitals():
    upper, lower = hub_vocabulary("google-bert/bert-base-cased").tokenize(["Apple", "apple"])
    assert upper.ids.tolist() != lower.ids.tolist()


@pytest.mark.parametrize(
    "name", [profiles.ENGLISH, "albert/albert-base-v2", "FacebookAI/roberta-base"]
)
def test_a_window_is_what_each_family_s_tokenizer_makes(name):
    question, context = "Where is the gauge?", "The gauge stands at Elm Ford, by the mill."
    stock = AutoTokenizer.from_pretrained(name)(question, context, return_token_type_ids=True)
    words = hub_vocabulary(name)
    cutter = Cutter(words, 64)
    example = tiny.example(context, "Elm Ford", question)
    batch = cutter.batch(cutter.slide(words.encode([example])[0]))
    assert batch.ids[0].tolist() == stock["input_ids"]
    assert batch.segments[0].tolist() == stock["token_type_ids"]
    assert tiny.oracle(words).predict([example])[0].text == "Elm Ford"


def test_special_tokens_in_a_passage_are_text():
    words = tiny.vocabulary()
    ids = set(item("a [SEP] b [PAD] [CLS]").passage.ids.tolist())
    assert not ids & {*words.opening, *words.closing, words.tokenizer.token_to_id("[PAD]")}


def test_a_passage_is_tokenised_once():
    first, second = tiny.vocabulary().encode(tiny.examples()[:2])
    assert first.passage is second.passage


def sampler(examples, **settings):
    config = tiny.config(**settings)
    return Sampler(tiny.vocabulary().encode(examples), Cutter(tiny.vocabulary(), 64), config)


def places(windows):
    return [(each.question.tolist(), each.begin, each.end) for each in windows]


@pytest.mark.parametrize("crop", [64, None])
def test_a_batch_depends_only_on_the_seed_and_the_step(crop):
    walked = sampler(tiny.examples(), crop=crop)
    in_order = [places(walked[step]) for step in range(30)]
    other_arm = sampler(tiny.examples(), crop=crop, adversarial="pgd", layers="gru")
    assert [places(other_arm[step]) for step in (29, 3)] == [in_order[29], in_order[3]]
    assert places(sampler(tiny.examples(), crop=crop, seed=1)[3]) != in_order[3]


def test_an_epoch_sees_each_question_once():
    made = sampler(tiny.examples())
    assert len({id(window.item) for step in range(5) for window in made[step]}) == 40


@pytest.mark.parametrize("negatives", [0.0, 0.3])
def test_the_share_of_crops_without_their_answer(negatives):
    context = "数据" * 100 + "时间" + "范围" * 100
    made = sampler([tiny.example(context, "时间")], negatives=negatives)
    missing = [NONE in label(window, 5) for step in range(60) for window in made[step]]
    assert np.mean(missing) == pytest.approx(negatives, abs=0.2 * negatives)


def test_an_answer_that_is_not_in_the_passage_is_not_trained_as_no_answer(caplog):
    absent, present = tiny.example("时间范围", "数据"), tiny.example("时间范围", "范围")
    assert {window.item.answer for window in sampler([absent, present])[0]} == {(2, 3)}
    assert "1 questions" in caplog.text
    with pytest.raises(BadInput, match="nothing to train on"):
        sampler([absent])


def test_windows_are_skipped_only_when_the_question_points_elsewhere():
    context = "数" * 100 + "观测站的时间范围" + "据" * 100
    cutter = Cutter(tiny.vocabulary(), 48, 8)
    kept = promising(cutter.slide(item(context, question="观测站的时间范围")), 0.4)
    assert 0 < len(kept) <= 2
    assert any(window.begin <= 100 and window.end >= 108 for window in kept)
    unrelated = cutter.slide(item(context, question="的高度"))
    assert len(promising(unrelated, 0.4)) == len(unrelated) > 4
