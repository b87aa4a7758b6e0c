"""Cross entropy of a small convolutional network with batch normalisation, dropout and max pooling."""

import numpy as np


class Layer:
    def __call__(self, x):
        self.output = self.forward(x)
        return self.output


class Conv(Layer):
    def __init__(self, W, b):
        self.W, self.b = W, b

    def forward(self, x):
        x = np.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)), "edge")
        patches = np.lib.stride_tricks.sliding_window_view(x, self.W.shape[:2], axis=(1, 2))
        return np.einsum("nhwcij,ijco->nhwo", patches, self.W, optimize=True) + self.b


class Norm(Layer):
    def forward(self, x):
        axes = tuple(range(x.ndim - 1))
        return (x - x.mean(axes)) / np.sqrt(x.var(axes) + 1e-5)


class Pool(Layer):
    def forward(self, x):
        n, h, w, c = x.shape
        return x.reshape(n, h // 2, 2, w // 2, 2, c).max(axis=(2, 4))


def objective(params, images, labels, keep=0.8):
    rng = np.random.RandomState(0)
    x = images.astype(np.float64)[..., None] / 255.0
    for layer in (Conv(*params[0]), Norm(), lambda z: z * (z > 0) + 0.01 * z, Pool()):
        x = layer(x)
    x = x.reshape(x.shape[0], -1)
    x *= rng.binomial(1, keep, size=x.shape) / keep
    W, b = params[-1]
    logits = x.dot(W) + b
    logits -= np.amax(logits, axis=1, keepdims=True)
    target = np.full(logits.shape, 0.1 / logits.shape[1])
    np.put_along_axis(target, labels[:, None], 0.9 + 0.1 / logits.shape[1], axis=1)
    loss = -np.sum(target * (logits - np.log(np.exp(logits).sum(1))[:, None])) / len(x)
    if np.isnan(loss):
        raise FloatingPointError("loss is %f" % loss)
    return loss + 1e-3 * np.linalg.norm(np.concatenate([w.flatten() for w, _ in params])) ** 2


def inputs(rng):
    params = [(rng.normal(0, 0.3, (3, 3, 1, 2)), rng.normal(0, 0.1, 2)), (rng.normal(0, 0.3, (18, 4)), np.zeros(4))]
    return params, rng.integers(0, 256, (5, 6, 6)).astype(np.uint8), rng.integers(0, 4, 5)
