import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st

import mrclib
from mrclib import Config, Study, robustness
from mrclib.data import splits
from mrclib.data.distractors import distract
from mrclib.study import summaries


def built(name, year):
    context = f"{name}是一座雨量站，{year}年建成。"
    return tiny.example(context, f"{year}年", f"{name}建于哪一年？", id=f"{name}{year}")


def test_a_distractor_is_the_question_as_a_statement_about_something_else():
    first, second = distract([built("青禾站", 1987), built("白沙湖", 2003)])
    assert first["context"].endswith("1987年建成。白沙湖建于2003年。")
    assert second["context"].endswith("2003年建成。青禾站建于1987年。")


@given(
    st.lists(
        st.tuples(st.text("青禾白沙湖站", min_size=2, max_size=4), st.integers(1, 2030)),
        unique=True,
    )
)
def test_a_distractor_leaves_the_gold_answer_the_only_right_one(facts):
    examples = {each["id"]: each for each in (built(*fact) for fact in facts)}
    changed = distract(list(examples.values()))
    for each in changed:
        old = examples[each["id"]]
        added = each["context"].removeprefix(old["context"])
        assert 0 < len(added) < len(each["context"]) and each["answers"] == old["answers"]
        assert old["answers"][0]["text"] not in added and old["question"][:-6] not in added
    assert distract(list(examples.values())[::-1]) == changed[::-1]


def test_an_attack_raises_the_loss_and_leaves_the_reader_as_it_was():
    reader = tiny.reader()
    batch, attacked = tiny.batch(reader), robustness.Attacked(reader)
    gold = []
    for attacked.epsilon in (0.0, 0.01, 0.03):
        gold.append(attacked.scores(batch).log_softmax(1).gather(1, batch.labels[:, None]).sum())
    assert gold[0] > gold[1] > gold[2]
    before = reader.predict(tiny.examples())
    answers = robustness.attack(reader, tiny.examples(), [0.0, 5.0])
    assert (
        [a.text for a in answers[0.0]] == [a.text for a in before] != [a.text for a in answers[5.0]]
    )
    assert reader.predict(tiny.examples()) == before


def test_trials_reuse_the_run_s_reader_and_do_not_change_it(caplog):
    config = tiny.config(data="cmrc2018")
    base = mrclib.run(config)
    before = base.reader().predict(tiny.examples())
    caplog.clear()
    grid = Study(profile="smoke", seeds=0, dropout=0).grid({"plain": {"stress": 8}}, "cmrc2018")
    assert "Training tiny" not in caplog.text
    table = summaries.robustness(grid).set_index("trial")
    assert list(table.index[-2:]) == ["scimeta", "scimeta, fine-tuned"]
    assert table.clean["attack 0.1"] == pytest.approx(100 * base.answers.f1[:8].mean(), abs=1e-3)
    assert grid.cells[0].run.reader().predict(tiny.examples()) == before


def test_addsent_is_scored_only_on_passages_that_were_not_trained_on(benchmark_folder):
    config = Config(data="squad2", stress=10)
    data = splits.split(config)
    pairs, trained = (
        robustness._distracted(config, data),
        splits.by_passage(data.train + data.hidden),
    )
    assert 200 < len(pairs) < 800
    assert not splits.by_passage(before for before, _ in pairs).keys() & trained.keys()
    assert all(len(after["context"]) > len(before["context"]) for before, after in pairs)
