"""Each block against a slow transcription of its equations, one number or vector at a time."""

import math
from itertools import product

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import hsizoo
from hsizoo import HSIZooError, create_model, list_blocks, register_block
from hsizoo.blocks import (
    DBAM,
    SSDIE,
    Attend,
    CAFEncoder,
    SPTokenizer,
    TransformerBlock,
    TransformerEncoder,
)
from hsizoo.blocks.dropout import Dropout
from hsizoo.models.windows import WindowConv, cut_windows

B, C, H, W = 5, 16, 3, 4
N = H * W


@pytest.fixture(autouse=True)
def _seeded_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def randomised(module):
    """In double precision, with every gate, norm and running statistic away from its start."""
    module = module.double().eval()
    for name, tensor in module.state_dict().items():
        if name.endswith("running_var") or (tensor.ndim == 0 and tensor.is_floating_point()):
            tensor.uniform_(0.5, 1.5)
        elif tensor.is_floating_point():
            tensor.normal_(0, 0.3)
    return module


def rand(*shape):
    return 0.5 * torch.randn(2, *shape, dtype=torch.float64)


def softmax(scores):
    powers = [math.exp(score) for score in scores]
    return [power / sum(powers) for power in powers]


def weighted(weights, vectors):
    return sum(weight * vector for weight, vector in zip(weights, vectors, strict=True))


def pointwise(conv, x):
    return torch.stack([weighted(row, x) for row in conv.weight[:, :, 0, 0]])


def batch_norm(norm, x):
    scale = norm.weight / (norm.running_var + norm.eps).sqrt()
    return torch.stack(
        [(x[c] - norm.running_mean[c]) * scale[c] + norm.bias[c] for c in range(len(x))]
    )


def layer_norm(norm, v):
    return (v - v.mean()) / (v.var(unbiased=False) + norm.eps).sqrt() * norm.weight + norm.bias


def linear(layer, v):
    return layer.weight @ v + layer.bias


def slow_dbam(block, a, a_prime):
    a, a_prime = a.flatten(1), a_prime.flatten(1)
    x = [softmax([a[i] @ a[j] for i in range(C)]) for j in range(C)]  # (1)
    e_cm = torch.stack([weighted(x[j], a) for j in range(C)])  # (2)

    def mlp(v):
        return linear(block.gate.mlp[2], linear(block.gate.mlp[0], v).clamp(min=0))

    e_cp = torch.sigmoid(mlp(a.mean(1)) + mlp(a.amax(1)))[:, None] * a  # (3)
    e = block.alpha * e_cm + block.beta * e_cp + a  # (4)
    conv = block.position.fgh
    f, g, h = (pointwise(conv, a_prime) + conv.bias[:, None]).T.split([C // 8, C // 8, C], dim=1)
    s = [softmax([f[i] @ g[j] for i in range(N)]) for j in range(N)]  # (5)
    m = torch.stack([block.delta * weighted(s[j], h) + a_prime[:, j] for j in range(N)])  # (6)
    return e.view(C, H, W), m.T.reshape(C, H, W)


def slow_ssdie(block, e, m, x):
    expand, norm1, _, depthwise, norm2, _, project, norm3 = block.irb.layers
    f_eme = e * e + e + m  # (7)
    wide = batch_norm(norm1, pointwise(expand, f_eme)).clamp(0, 6)
    assert len(wide) == 2 * C
    filtered = torch.zeros_like(wide)
    for row, col, i, j in product(range(H), range(W), range(3), range(3)):
        if 0 <= row + i - 1 < H and 0 <= col + j - 1 < W:
            filtered[:, row, col] += (
                depthwise.weight[:, 0, i, j] * wide[:, row + i - 1, col + j - 1]
            )
    irb = batch_norm(norm3, pointwise(project, batch_norm(norm2, filtered).clamp(0, 6))) + f_eme
    f_ss = irb * e + e + f_eme  # (8)
    return batch_norm(block.norm, pointwise(block.pointwise, torch.cat([f_ss, f_eme, f_ss]))) + x


def slow_sp(block, x):
    pixels = [x[:, row, col] for row in range(H) for col in range(W)]
    weights = [softmax([pixel @ column for pixel in pixels]) for column in block.w_a.T]  # (10)
    values = [pixel @ block.w_v for pixel in pixels]  # (11)
    tokens = [weighted(row, values) for row in weights]  # (12)
    return torch.stack([block.embed.cls_token[0], *tokens]) + block.embed.position  # (13, 14)


def slow_transformer_block(block, z):
    q, k, v = torch.stack([block.qkv.weight @ layer_norm(block.norm1, t) for t in z]).chunk(3, 1)
    result = []
    for i, token in enumerate(z):
        heads = []
        for head in (slice(start, start + 16) for start in range(0, 64, 16)):
            weights = softmax([q[i, head] @ key[head] / math.sqrt(16) for key in k])  # (15)
            heads.append(weighted(weights, v[:, head]))
        token = token + linear(block.project[0], torch.cat(heads))  # (16)
        hidden = linear(block.mlp[0], layer_norm(block.norm2, token))
        gelu = hidden * (1 + torch.erf(hidden / math.sqrt(2))) / 2
        result.append(token + linear(block.mlp[3], gelu))
    return torch.stack(result)


def slow_caf(encoder, z0):
    def fuse(number, newer, older):  # (17)
        mix = encoder.fusions[number].mix
        u, v = mix.weight[..., 0].chunk(2, dim=1)
        return torch.stack(
            [weighted(u[t], newer) + weighted(v[t], older) + mix.bias[t] for t in range(len(u))]
        )

    one, two, three, four, five = encoder.blocks
    z1 = slow_transformer_block(one, z0)
    z2 = slow_transformer_block(two, z1)
    z3 = slow_transformer_block(three, fuse(0, z2, z0))
    z4 = slow_transformer_block(four, fuse(1, z3, z1))
    return slow_transformer_block(five, fuse(2, z4, z2))


def test_dbam_follows_equations_1_to_6():
    block, a, a_prime = randomised(DBAM(C)), rand(C, H, W), rand(C, H, W)
    e, m = block(a, a_prime)
    for n in range(2):
        assert_close((e[n], m[n]), slow_dbam(block, a[n], a_prime[n]))


def test_dbam_starts_as_the_identity():
    a, a_prime = rand(C, H, W), rand(C, H, W)
    assert_close(DBAM(C).double()(a, a_prime), (a, a_prime))


def test_ssdie_follows_equations_7_to_9():
    block, e, m, x = randomised(SSDIE(B, C)), rand(C, H, W), rand(C, H, W), rand(B, H, W)
    for n in range(2):
        assert_close(block(e, m, x)[n], slow_ssdie(block, e[n], m[n], x[n]))


def test_sp_tokenizer_follows_equations_10_to_14():
    block, x = randomised(SPTokenizer(B, num_tokens=6)), rand(B, H, W)
    assert block(x).shape == (2, 7, 64)
    for n in range(2):
        assert_close(block(x)[n], slow_sp(block, x[n]))


def test_caf_encoder_follows_equations_15_to_17():
    encoder, tokens = randomised(CAFEncoder(7)), rand(7, 64)
    for n in range(2):
        assert_close(encoder(tokens)[n], slow_caf(encoder, tokens[n]))


def test_caf_encoder_has_the_size_of_spectralformers():
    assert sum(p.numel() for p in CAFEncoder(201).parameters()) == 5 * 17_800 + 3 * 81_003


@pytest.mark.parametrize("build", [lambda **k: CAFEncoder(7, **k), TransformerEncoder])
def test_computing_only_the_class_token_changes_nothing(build):
    full, short, tokens = randomised(build()), build(keep=1).double().eval(), rand(7, 64)
    short.load_state_dict(full.state_dict())
    assert_close(short(tokens), full(tokens)[:, :1])


def test_dbaie_wires_its_blocks_as_the_paper_does():
    model, x = randomised(create_model("dbaie", in_chans=B)), rand(B, 7, 7)
    a = model.spectral_stem(x)
    e, m = model.attention(a, model.spatial_stem(a))
    tokens = model.encoder(model.tokenizer(model.interaction(e, m, x)))
    assert_close(model.forward_windows(model.forward_shared(x)), model.norm(tokens[:, 0]))


def test_dropout_drops_its_share_evenly_and_keeps_the_mean():
    kept = Dropout(0.1)(torch.ones(50_001, 4))
    assert kept.unique().tolist() == pytest.approx([0, 1 / 0.9])
    assert (kept == 0).float().mean(0).tolist() == pytest.approx([0.1] * 4, abs=0.005)
    assert Dropout(0.1).eval()(kept) is kept


@pytest.mark.parametrize("off", list(product([False, True], repeat=4)))
def test_every_combination_of_empty_slots_runs(off):
    slots = ("attention", "interaction", "tokenizer", "encoder")
    empty = {slot: None for slot, is_off in zip(slots, off, strict=True) if is_off}
    model = create_model("dbaie", in_chans=B, num_classes=3, **empty)
    assert model(torch.randn(2, B, 7, 7)).shape == (2, 3)
    kinds = {type(module) for module in model.modules()}
    assert [kind not in kinds for kind in (DBAM, SSDIE, SPTokenizer, CAFEncoder)] == list(off)
    assert hasattr(model, "spectral_stem") == (not (off[0] and off[1]))


def test_a_block_of_ones_own_gets_the_sizes_that_it_names():
    @register_block("scaled")
    class Scaled(nn.Module):
        def __init__(self, dim):
            super().__init__()
            self.gain = nn.Parameter(torch.ones(dim, 1, 1))

        def forward(self, a, a_prime):
            return self.gain * a, a_prime

    assert {"dbam", "ssdie", "sp", "caf", "scaled"} <= set(list_blocks())
    assert len(create_model("dbaie", attention="scaled", dim=24).attention.gain) == 24
    with pytest.raises(HSIZooError, match="taken"):
        register_block("dbam")(Scaled)


@pytest.mark.parametrize(
    ("slot", "message"),
    [({"attention": "dbm"}, "Did you mean 'dbam'"), ({"encoder": "dbam"}, "does not fit its slot")],
)
def test_a_wrong_block_is_named(slot, message):
    with pytest.raises(HSIZooError, match=message):
        create_model("dbaie", **slot)


@pytest.mark.parametrize("gain", [1, 30, 1000])
def test_attention_without_softmax_is_the_plain_one_for_any_scores(gain):
    q, k, v = torch.randn(3, 2, 4, 17, 8, generator=torch.Generator().manual_seed(0))
    k = k - 3 * (gain == 30)
    with torch.inference_mode():
        found = Attend(0.5).eval()(gain * q, k, v)
    assert_close(found, (0.5 * gain * q @ k.mT).softmax(-1) @ v, atol=1e-4, rtol=0)


@pytest.mark.parametrize("options", [{}, {"qkv_bias": True, "scale": 0.1}])
def test_leading_tokens_are_those_of_the_whole_block(options):
    block, x = TransformerBlock(16, **options).eval(), torch.randn(3, 9, 16)
    assert_close(block(x, keep=2), block(x)[:, :2])


@pytest.mark.parametrize(("side", "size"), [(1, 3), (4, 3), (7, 5)])
def test_a_shared_padded_convolution_is_that_of_each_window(side, size):
    conv, pixels = nn.Conv2d(3, 5, size, padding=size // 2, bias=False), torch.randn(20, 3)
    index = torch.randint(20, (6, side**2))
    assert_close(WindowConv(conv, pixels, side)(index), conv(cut_windows(pixels, index)))


def test_layers_under_an_adapter_are_called_in_prediction_too(scene):
    class Adapter(nn.Module):
        def __init__(self, layer):
            super().__init__()
            self.layer, self.weight, self.bias = layer, layer.weight, layer.bias

        def forward(self, x):
            calls.add(type(self.layer))
            return self.layer(x)

    model, calls = hsizoo.create_model("dbaie", in_chans=12).prepare_for(scene), set()
    places = (model.spatial_stem, model.encoder.blocks[-1], model.encoder.fusions[0])
    for parent, name in zip(places, ("conv", "qkv", "mix"), strict=True):
        setattr(parent, name, Adapter(getattr(parent, name)))
    hsizoo.predict(model, scene.read()[:4, :4])
    assert calls == {nn.Conv2d, nn.Linear, nn.Conv1d}
