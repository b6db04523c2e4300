import bz2

import pytest
import tiny
import torch
import transformers
from test_training import FOUR_KINDS
from torch.testing import assert_close

from mrclib import Config, Reader, permuted, profiles
from mrclib.baselines import multitask
from mrclib.data.vectors import read_vectors
from mrclib.errors import BadInput
from mrclib.study import keys
from mrclib.training import train

BASELINES = [
    {"head": "three_losses"},
    {"head": "neurquri"},
    {"model": "pipeline"},
    {"model": "qanet", "learning_rate": 2e-3},
    {"model": "qanet", "head": "span", "adversarial": "fgm", "learning_rate": 2e-3},
]


@pytest.mark.parametrize("settings", BASELINES, ids=str)
def test_a_baseline_learns_all_four_kinds_and_is_saved_whole(settings):
    config = tiny.config(**{"steps": 90, "learning_rate": 1e-2, "batch_size": 4} | settings)
    reader = Reader.untrained(config, FOUR_KINDS)
    train(reader, FOUR_KINDS)
    answers = reader.predict(FOUR_KINDS)
    assert [answer.text for answer in answers] == ["三个", "YES", "NO", ""]
    reader.save("saved")
    assert Reader.load("saved").predict(FOUR_KINDS) == answers


@pytest.mark.parametrize("settings", BASELINES, ids=str)
def test_padding_changes_no_score(settings):
    reader = tiny.reader(**settings)
    windows = tiny.windows(reader)
    together = {id(window): scores for window, _, scores in reader.score(windows)}
    [(shortest, start, alone)] = reader.score(
        [min(windows, key=lambda w: w.end - w.begin + len(w.question))]
    )
    wanted = [0, *range(start, start + shortest.end - shortest.begin), -2, -1]
    assert_close(together[id(shortest)][wanted], alone[wanted], atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("settings", BASELINES, ids=str)
def test_a_baseline_answers_at_this_machine_s_fast_precision(settings):
    exact, fast = (tiny.reader(precision=each, **settings) for each in ("fp32", "auto"))
    with torch.no_grad():
        assert_close(*(r.model.scores(tiny.batch(r)) for r in (fast, exact)), atol=0.5, rtol=0.05)


def four_kinds(reader):
    cutter = reader.cutter(64)
    windows = [cutter.slide(item)[0] for item in reader.vocabulary.encode(FOUR_KINDS)]
    return cutter.batch(windows).to(next(reader.model.parameters()).device)


def test_three_losses_weighted_1_2_2_are_the_loss_of_their_fused_vector():
    reader = tiny.reader(head="three_losses", loss_weights="1,2,2")
    batch = four_kinds(reader)
    kinds = [multitask.SPAN, multitask.YES, multitask.NO, multitask.NO_ANSWER]
    assert multitask.gold_kinds(batch).tolist() == kinds
    scores = reader.model.scores(batch)
    assert_close(scores.logsumexp(1), torch.zeros_like(scores[:, 0]), atol=1e-5, rtol=0)
    assert_close(reader.model.loss(batch), -scores.gather(1, batch.labels[:, None]).sum() / 4)


def test_the_pipeline_s_two_models_share_nothing():
    reader = tiny.reader(model="pipeline", layer_decay=0.5)
    reader.model.classifier.loss(four_kinds(reader)).backward()
    taught = {name for name, weight in reader.model.named_parameters() if weight.grad is not None}
    assert taught and all(name.startswith("classifier.") for name in taught)
    assert reader.model.rate("classifier.encoder.model.encoder.layer.0.output.dense.weight") == 0.5


def test_one_unmet_condition_speaks_for_no_answer():
    reader = tiny.reader(head="neurquri")
    batch, head = four_kinds(reader), reader.model.head
    hidden = reader.model.states(batch)
    plain, worst = head.inspect(hidden, batch)
    met = head.satisfaction(hidden, plain, batch)
    conditions = [
        reader.vocabulary.tokenizer.decode(ids[row < 1e3].tolist(), False)
        for ids, row in zip(batch.ids, met, strict=True)
    ]
    assert [each.replace(" ", "") for each in conditions] == [e["question"] for e in FOUR_KINDS]
    assert_close((head(hidden, batch) - plain).sum((1, 2)), -worst, atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", ["向量 [1].txt", "vectors.bz2"])
def test_qanet_starts_from_a_file_of_vectors(name, tmp_path):
    text = "\ufeff3 4\r\n数 1 2 3 4 \r\nunknown 0 0 0 1\r\n\r\n据\t4 3 2 1\r\n".encode()
    (tmp_path / name).write_bytes(bz2.compress(text) if name.endswith("bz2") else text)
    config = tiny.config(model="qanet", vectors=tmp_path / name)
    reader, before = Reader.untrained(config, FOUR_KINDS), keys.key(config)
    first, second = reader.model.words.weight[
        [reader.vocabulary.tokenizer.token_to_id(c) for c in "数据"]
    ]
    assert len(first) == 4 and (first.diff() > 0).all()
    assert_close(first, second.flip(0))
    reader.save("saved")
    (tmp_path / name).write_bytes(b"")
    assert keys.key(config) != before
    assert Reader.load("saved").predict(FOUR_KINDS) == reader.predict(FOUR_KINDS)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("a 1 2\nb 1\n", "line 2"), ("a 1 nan\n", "finite"), ("z 1 2\n", "none of the")],
)
def test_a_bad_file_of_vectors_is_named(text, cause, tmp_path):
    (tmp_path / "v.txt").write_text(text, encoding="utf-8")
    with pytest.raises(BadInput, match=cause):
        read_vectors(tmp_path / "v.txt", {"a": 0, "b": 1})


@pytest.mark.parametrize("family", ["bert", "electra", "albert", "roberta", "chinese roberta"])
def test_each_family_trains_from_a_folder(family, tmp_path):
    pieces = tiny.vocabulary().tokenizer.get_vocab()
    size = 21_128 if family == "chinese roberta" else max(pieces.values()) + 1
    small = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    shape = transformers.AutoConfig.for_model(
        "bert" if family == "chinese roberta" else family,
        vocab_size=size,
        intermediate_size=64,
        **small,
    )
    stock = transformers.AutoModelForMaskedLM.from_config(shape)
    stock.save_pretrained(tmp_path / "encoder")
    if family == "chinese roberta":  # BERT's weights and word pieces, under RoBERTa's name.
        file = tmp_path / "encoder/config.json"
        file.write_text(file.read_text("utf-8").replace('"bert"', '"roberta"'), encoding="utf-8")
        names = {i: piece for piece, i in pieces.items()}
        lines = "".join(names.get(i, f"[unused{i}]") + "\n" for i in range(size))
        (tmp_path / "encoder/vocab.txt").write_text(lines, encoding="utf-8")
    else:
        transformers.BertTokenizer(vocab=pieces).save_pretrained(tmp_path / "encoder")
    config = tiny.config(encoder=tmp_path / "encoder", steps=30, freeze_feed_forward=True)
    reader = Reader.untrained(config, FOUR_KINDS)
    ours = reader.model.encoder.model
    assert ours.config.model_type == shape.model_type
    losses = train(reader, FOUR_KINDS).losses
    assert losses[-1] < 0.8 * losses[0]
    moved = {
        n
        for n, w in ours.named_parameters()
        if w.ndim > 1 and (w.cpu() != stock.base_model.get_parameter(n)).any()
    }
    assert any("query" in name for name in moved)
    assert not any("intermediate" in name or "ffn" in name for name in moved)
    reader.save("saved")
    assert Reader.load("saved").predict(FOUR_KINDS) == reader.predict(FOUR_KINDS)


def test_albert_s_real_weights_give_the_stock_states():
    config = Config(data="squad2", precision="fp32", **profiles.encoder("ALBERT", "laptop"))
    examples = [tiny.example("The mill closed in May 1987." * n, "May", id=str(n)) for n in (1, 2)]
    reader = Reader.untrained(config, examples)
    cutter, device = reader.cutter(64), next(reader.model.parameters()).device
    batch = cutter.batch([cutter.slide(each)[0] for each in reader.vocabulary.encode(examples)])
    stock = transformers.AutoModel.from_pretrained(config.encoder).eval()
    expected = stock(batch.ids, batch.mask, batch.segments).last_hidden_state[batch.mask]
    found = reader.model.states(batch.to(device)).cpu()[batch.mask]
    assert_close(found, expected, atol=1e-3, rtol=1e-3)


def test_the_miniature_learns_to_undo_a_shuffle():
    texts = permuted.phrases(["abcdefghijklmnopqrstuvwxyz"])
    _, curve = permuted.pretrain(texts, texts, steps=150)
    assert curve.right.iloc[0] < 0.4 and curve.right.iloc[-1] > 0.8
