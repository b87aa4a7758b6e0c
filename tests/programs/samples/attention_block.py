"""Next-token cross-entropy of one causal transformer block with tied embeddings."""

import numpy as np

gelu = lambda x: 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def layer_norm(x, gain, bias, eps=1e-5):
    return gain * (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + eps) + bias


def softmax(x, axis=-1):
    e = np.exp(x - x.max(axis=axis, keepdims=True))
    return e / e.sum(axis=axis, keepdims=True)


def attention(x, qkv, out, heads):
    B, T, D = x.shape
    q, k, v = (m.reshape(B, T, heads, -1).swapaxes(1, 2) for m in np.split(x @ qkv, 3, axis=-1))
    scores = np.einsum("bhtd,bhsd->bhts", q, k) / np.sqrt(q.shape[-1])
    weights = softmax(np.where(np.tri(T, dtype=bool), scores, -np.inf))
    return np.einsum("...ts,...sd->...td", weights, v).transpose(0, 2, 1, 3).reshape(B, T, D) @ out


def objective(p, tokens, heads=2):
    context, target = tokens[:, :-1], tokens[:, 1:]
    x = p["embed"][context] + p["position"][: context.shape[1]]
    x += attention(layer_norm(x, *p["norm1"]), **p["attn"], heads=heads)
    x += gelu(layer_norm(x, *p["norm2"]) @ p["mlp"][0]) @ p["mlp"][1]
    probs = softmax(np.tensordot(x, p["embed"], axes=(-1, -1)))
    return -np.log(np.take_along_axis(probs, target[..., None], axis=-1)).mean()


def inputs(rng):
    V, T, D = 11, 6, 8
    w = lambda *shape: 0.3 * rng.standard_normal(shape)
    p = {
        "embed": w(V, D),
        "position": w(T + 2, D),
        "norm1": (1 + w(D), w(D)),
        "norm2": (1 + w(D), w(D)),
        "attn": {"qkv": w(D, 3 * D), "out": w(D, D)},
        "mlp": [w(D, 2 * D), w(2 * D, D)],
    }
    return p, rng.integers(0, V, (3, T + 1))
