import copy
import math

import pytest
import tiny
import torch
import transformers
from torch.testing import assert_close

from mrclib import Reader, hardware
from mrclib.data.windows import NO, NONE, YES
from mrclib.errors import BadInput, Unavailable
from mrclib.models import fastpath
from mrclib.models.encoder import Encoder
from mrclib.models.layers import GRU, BareAttention, BiGRU, SelfAttention

cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA card")
SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}


def stock_encoder(family):
    size = tiny.vocabulary().tokenizer.get_vocab_size()
    shape = transformers.AutoConfig.for_model(family, vocab_size=size, **SMALL)
    shape.update({"intermediate_size": 64, "initializer_range": 0.2, "type_vocab_size": 2})
    torch.manual_seed(0)
    return transformers.AutoModel.from_config(shape).eval().to(hardware.device())


@pytest.mark.parametrize("family", [*fastpath.FAMILIES, "megatron-bert"])
def test_states_and_gradients_match_the_stock_padded_model(family):
    stock, batch = stock_encoder(family), tiny.batch(tiny.reader())
    ours = Encoder(copy.deepcopy(stock), tiny.config()).eval()
    assert ours.unpadded == (family != "megatron-bert")
    padded = batch.ids.masked_fill(~batch.mask, stock.config.pad_token_id)
    expected = stock(padded, attention_mask=batch.mask, token_type_ids=batch.segments)[0][
        batch.mask
    ]
    found = ours(batch)[batch.mask]
    assert_close(found, expected, atol=1e-4, rtol=1e-4)
    direction = torch.randn_like(found)
    for states in (found, expected):
        (states * direction).sum().backward()
    assert_close(tiny.gradients(ours), tiny.gradients(stock), atol=2e-3, rtol=1e-3)


def attention_inputs(device, dtype=torch.float32):
    reader = tiny.reader()
    batch = reader.cutter(64).batch(tiny.windows(reader)).to(torch.device(device))
    shape = (sum(batch.lengths), 2, 16)
    return [torch.randn(shape, device=device, dtype=dtype) for _ in range(3)], batch


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_attention_kernels_agree(dtype):
    flat, batch = attention_inputs("cpu", dtype)
    expected = fastpath._padded([each.float() for each in flat], batch, 0.25, 0.0)
    tolerance = 1e-5 if dtype == torch.float32 else 3e-2
    found = fastpath._by_length(flat, batch, 0.25, 0.0).float()
    assert_close(found, expected, atol=tolerance, rtol=0)


@cuda
def test_flash_attention_agrees_with_the_padded_kernel():
    flat, batch = attention_inputs("cuda", torch.float16)
    if not fastpath.has_flash(flat[0].device):
        pytest.skip("this card is older than Ampere")
    flat = [each.requires_grad_() for each in flat]
    found, expected = (f(flat, batch, 0.3, 0.0) for f in (fastpath._flash, fastpath._padded))
    assert_close(found, expected, atol=1e-2, rtol=0)
    direction = torch.randn_like(found)
    gradients = (torch.autograd.grad(each, flat, direction) for each in (found, expected))
    assert_close(*gradients, atol=2e-2, rtol=0)
    # Where every value is one, the output is the weight that dropout left, scaled up.
    kept = fastpath._flash([*flat[:2], torch.ones_like(flat[2])], batch, 0.3, 0.5).float()
    assert kept.mean().item() == pytest.approx(1, abs=0.05) and kept.std() > 0.05


def test_dropout_has_its_rate_keeps_the_mean_and_follows_the_seed():
    ones = torch.ones(200_000)
    torch.manual_seed(0)
    first, second = fastpath.drop(ones, 0.1), fastpath.drop(ones, 0.1)
    assert (first == 0).float().mean() == pytest.approx(0.1, abs=0.005)
    assert first.mean() == pytest.approx(1, abs=0.005)
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(0.01, abs=0.002)
    torch.manual_seed(0)
    assert torch.equal(fastpath.drop(ones, 0.1), first)


def test_dropout_acts_in_training_alone():
    reader = tiny.reader(dropout=0.1)
    batch = tiny.batch(reader)
    assert reader.model.loss(batch) == reader.model.loss(batch)
    reader.model.train()
    assert reader.model.loss(batch) != reader.model.loss(batch)


@pytest.mark.parametrize("kind", [BareAttention, SelfAttention, GRU, BiGRU])
def test_padding_does_not_reach_real_tokens(kind):
    layer = kind(24, tiny.config())
    for weight in layer.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    hidden, mask = torch.randn(2, 9, 24), torch.arange(9) < torch.tensor([[9], [4]])
    alone = layer(hidden[1:, :4], mask[1:, :4])
    assert_close(layer(hidden, mask)[1:, :4], alone, atol=1e-5, rtol=1e-4)


def test_attention_is_equations_1_to_3():
    layer, hidden = BareAttention(24, tiny.config()), torch.randn(5, 24)
    query, key, value = (part.chunk(12, -1) for part in layer.project(hidden).chunk(3, -1))
    heads = [(q @ k.T / math.sqrt(2)).softmax(-1) @ v for q, k, v in zip(query, key, value)]  # noqa: B905
    found = layer(hidden[None], torch.ones(1, 5, dtype=torch.bool))[0]
    assert_close(found, layer.output(torch.cat(heads, -1)))


def test_the_bigru_is_equations_4_to_10():
    def states(gru, inputs):
        state, found = torch.zeros(4), []
        for x in inputs:
            xr, xz, xn = (gru.weight_ih_l0 @ x + gru.bias_ih_l0).chunk(3)
            hr, hz, hn = (gru.weight_hh_l0 @ state + gru.bias_hh_l0).chunk(3)
            update = 1 - torch.sigmoid(xz + hz)  # torch's gate is the complement of the paper's.
            state = (1 - update) * state + update * torch.tanh(xn + torch.sigmoid(xr + hr) * hn)
            found.append(state)
        return torch.stack(found)

    layer, hidden = BiGRU(8, tiny.config()), torch.randn(6, 8)
    both = [states(layer.forwards, hidden), states(layer.backwards, hidden.flip(0)).flip(0)]
    assert_close(layer(hidden[None], torch.ones(1, 6, dtype=torch.bool))[0], torch.cat(both, -1))


@pytest.mark.parametrize("pooling", ["sum", "mean"])
def test_the_fused_vector_and_its_one_loss(pooling):
    reader = tiny.reader(head="fusion", pooling=pooling)
    batch, head = tiny.batch(reader), reader.model.head
    hidden, scores = reader.model.states(batch), reader.model.scores(batch)
    losses = []
    for i, length in enumerate(batch.lengths):
        pooled = hidden[i, :length].sum(0) / (length if pooling == "mean" else reader.config.window)
        places = [NONE, *batch.passage[i].nonzero()[:, 0].tolist(), YES, NO]
        none, yes_no = head.unanswerable(hidden[i, 0]), head.yes_no(pooled)
        tokens = head.span(hidden[i, batch.passage[i]])
        fused = torch.cat([none.expand(1, 2), tokens, yes_no[:, None].expand(2, 2)])
        assert_close(scores[i, places], fused)
        start, end = ([p % scores.shape[1] for p in places].index(y) for y in batch.labels[i])
        losses.append(-(fused.log_softmax(0)[start, 0] + fused.log_softmax(0)[end, 1]))
    assert_close(reader.model.loss(batch), torch.stack(losses).mean())


def test_the_span_head_points_at_the_words_yes_and_no():
    reader = tiny.reader(head="span")
    batch = tiny.batch(reader)
    assert [reader.vocabulary.tokenizer.id_to_token(i) for i in batch.ids[0, 1:3]] == ["yes", "no"]
    at_words = reader.model.head.span(reader.model.states(batch))[:, 1:3]
    assert_close(reader.model.scores(batch)[:, YES:], at_words)


@pytest.mark.parametrize("head", ["span", "fusion"])
def test_a_window_s_loss_does_not_depend_on_its_batch(head):
    reader = tiny.reader(head=head, layers="attention,bigru")
    cutter, windows, device = reader.cutter(64), tiny.windows(reader), hardware.device()
    alone = torch.stack([reader.model.loss(cutter.batch([each]).to(device)) for each in windows])
    assert_close(reader.model.loss(cutter.batch(windows).to(device)), alone.mean())


def test_freezing_and_layer_wise_rates():
    model = tiny.reader(
        freeze_embeddings=True, freeze_layers=1, layer_decay=0.5, new_layer_rate=7
    ).model
    rates = {name: model.rate(name) for name, w in model.named_parameters() if w.requires_grad}
    assert not [name for name in rates if "embeddings" in name or "layer.0." in name]
    assert rates["encoder.model.encoder.layer.1.output.dense.weight"] == 1
    assert rates["head.span.weight"] == 7
    assert model.rate("encoder.model.encoder.layer.0.output.dense.weight") == 0.5


def test_the_seed_decides_the_new_layers():
    first, again, other = (
        Reader.untrained(tiny.config(layers="gru", seed=seed), []).model.layers[0].gru.weight_ih_l0
        for seed in (1, 1, 2)
    )
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


def test_an_encoder_that_cannot_be_had_says_what_to_do(tmp_path):
    with pytest.raises(Unavailable, match="HF_ENDPOINT"):
        Reader.untrained(tiny.config(encoder=str(tmp_path)), [])


def test_a_window_longer_than_the_encoder_reads_is_refused():
    with pytest.raises(BadInput, match="512 tokens"):
        tiny.reader(window=513)
