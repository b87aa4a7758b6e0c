import json
import os
from collections import namedtuple

import numpy as np
import pytest

import pullback as pb
from pullback import learn

Pair = namedtuple("Pair", "left right")
X = np.random.default_rng(0).normal(size=(5, 3))


def network(seed, hidden=4, activation=np.tanh):
    first = learn.Frozen(learn.Normalizer.from_data(X + seed))
    return first >> learn.Dense.from_sizes(3, hidden, seed, activation) >> learn.Linear.from_sizes(hidden, 2, seed)


@pytest.fixture
def path(tmp_path):
    learn.save(tmp_path / "model.npz", network(1))
    return tmp_path / "model.npz"


def test_a_model_comes_back_with_its_constants(path):
    like = network(2)
    np.testing.assert_array_equal(learn.load(path, like=like)(X), network(1)(X))
    np.testing.assert_array_equal(like(X), network(2)(X))
    with np.load(path, allow_pickle=False) as archive:
        np.testing.assert_array_equal(archive["model.layers[1].weights"], network(1).layers[1].weights)


def test_containers_scalars_and_marked_classes(tmp_path):
    @pb.differentiable
    class Line:
        def __init__(self, slope):
            self.slope = slope

    learn.save(tmp_path / "all", {"a/b": [Pair(0.5, np.float32(2)), Line(3.0)], 7: ("name", None)})
    found = learn.load(tmp_path / "all", like={"a/b": [Pair(0, np.float32(0)), Line(0.0)], 7: ("", None)})
    pair, line = found["a/b"]
    assert (pair.left, pair.right, line.slope, found[7]) == (0.5, 2, 3, ("name", None))
    assert (type(pair.left), type(pair.right)) == (float, np.float32)


@pytest.mark.parametrize(
    "like, message",
    [
        (network(0, hidden=5), r"layers\[1\].weights is float64 of shape \(3, 4\).*\(3, 5\)"),
        (network(0, activation=learn.relu), r"layers\[1\].activation is tanh.*relu"),
        (network(0) >> learn.Linear.from_sizes(2, 2, 0), r"layers\[3\] is absent"),
        (learn.Concatenation(*network(0).layers[:2]), r"layers\[2\] is Linear.*absent"),
        (learn.GaussianKernel(), "model is Concatenation.*GaussianKernel"),
    ],
)
def test_a_mismatch_names_the_field(path, like, message):
    with pytest.raises(learn.LearnError, match=message):
        learn.load(path, like=like)


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    def disk_full(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        learn.save(path, network(3))
    assert [*path.parent.iterdir()] == [path]
    np.testing.assert_array_equal(learn.load(path, like=network(0))(X), network(1)(X))


def test_nothing_is_pickled_or_unpickled(path):
    with pytest.raises(learn.LearnError, match=r"model\['x'\] holds Python objects"):
        learn.save(path, {"x": np.array([None])})
    with np.load(path) as archive:
        arrays = dict(archive)
    np.savez(path, **arrays, extra=np.array([None]))
    with pytest.raises(learn.LearnError, match="not a saved model"):
        learn.load(path, like=network(0))


def test_damaged_and_newer_files_are_refused(path):
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(learn.LearnError, match="damaged"):
        learn.load(path, like=network(0))
    np.savez(path, __pullback__=json.dumps({"version": 2}))
    with pytest.raises(learn.LearnError, match="format 2"):
        learn.load(path, like=network(0))
