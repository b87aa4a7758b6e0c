"""Weighted derivatives against the explicit Jacobian, and values against independent implementations."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy.signal import correlate
from scipy.spatial.distance import cdist
from sklearn.gaussian_process import kernels as reference
from sklearn.metrics.pairwise import polynomial_kernel

import pullback as pb
from pullback import learn

rng = np.random.default_rng(0)
X, Z = rng.normal(size=(4, 3)), rng.normal(size=(5, 3))


@dataclass
class Gate:
    slopes: np.ndarray

    def __call__(self, batch):
        return batch * pb.sigmoid(self.slopes * batch)


def dense(inputs, outputs):
    return learn.Dense(rng.normal(size=(inputs, outputs)), rng.normal(size=outputs), np.tanh)


MODELS = {
    "linear": (learn.Linear.from_sizes(3, 2, rng), X),
    "linear to a vector": (learn.Linear([1, 2, 3], 4), X),
    "dense": (learn.Dense.from_sizes(3, 2, rng, pb.sigmoid), X),
    "signal": (learn.Convolution.from_sizes((6, 2), (3,), 2, rng), rng.normal(size=(2, 12))),
    "image": (learn.Convolution.from_sizes((4, 3, 2), (3, 2), 2, rng, 2, 1), rng.normal(size=(2, 4, 3, 2))),
    "radial basis": (learn.RadialBasis.from_sizes(3, 2, rng), X),
    "radial basis at its centers": (learn.RadialBasis(X[:2], [0.7, 1.5]), X),
    "normalizer": (learn.Normalizer.from_data(Z), X),
    "two layers": (dense(3, 4) >> dense(4, 2), X),
    "frozen layer": (dense(3, 3) >> learn.Frozen(dense(3, 2)), X),
    "the user's own": (Gate(np.ones(3)) >> dense(3, 2) >> learn.relu >> Gate(np.ones(2)), X),
    "marked function first": (pb.differentiable(np.sin) >> dense(3, 2), X),
    "convolution and more": (learn.Convolution.from_sizes((3, 1), (2,), 2, rng) >> np.tanh >> dense(4, 1), X),
}
KERNELS = {
    "linear": (learn.LinearKernel(), reference.DotProduct(0)),
    "polynomial": (learn.PolynomialKernel(3, 0.5), lambda x, z: polynomial_kernel(x, z, 3, 1, 0.5)),
    "homogeneous": (learn.PolynomialKernel(2, 0), lambda x, z: polynomial_kernel(x, z, 2, 1, 0)),
    "gaussian": (learn.GaussianKernel(2), reference.RBF(2)),
    "ard": (learn.ARDKernel([1, 2, 3]), reference.RBF([1, 2, 3])),
    **{f"matern {nu}": (learn.MaternKernel(1.3, nu), reference.Matern(1.3, nu=nu)) for nu in (0.5, 1.5, 2.5)},
    "matern ard": (learn.MaternKernel([1, 2, 3]), reference.Matern([1, 2, 3])),
    "algebra": (
        np.float64(2) * learn.GaussianKernel() * learn.LinearKernel() + learn.MaternKernel() * 3,
        2 * reference.RBF() * reference.DotProduct(0) + reference.Matern() * 3,
    ),
}


def contraction(function, value, weights, step=1e-6):
    """`weights` times the Jacobian of `function` at `value`, which is built by central differences."""
    vector, unflatten = pb.flatten(value)
    columns = [function(unflatten(vector + h)) - function(unflatten(vector - h)) for h in step * np.eye(len(vector))]
    return np.reshape(columns, (len(vector), weights.size)) @ weights.ravel() / (2 * step)


def check_state(model, *batches):
    outputs, state = model.evaluate(*batches)
    np.testing.assert_allclose(outputs, model(*batches), rtol=1e-13)
    for weights in rng.normal(size=(2, *outputs.shape)):
        by_parameters = contraction(lambda moved: moved(*batches), model, weights)
        by_inputs = contraction(lambda moved: model(*moved), batches, weights)
        separately = state.weighted_parameter_derivative(weights), state.weighted_input_derivative(weights)
        for parameters, inputs in (separately, state.weighted_derivatives(weights)):
            np.testing.assert_allclose(pb.flatten(parameters)[0], by_parameters, rtol=1e-6, atol=1e-7)
            np.testing.assert_allclose(pb.flatten(inputs)[0], by_inputs, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("name", MODELS)
def test_model_derivatives_equal_the_jacobian_contraction(name):
    check_state(*MODELS[name])


@pytest.mark.parametrize("batches", [(X, Z), (X, X), (X,)], ids=["two batches", "equal batches", "one batch"])
@pytest.mark.parametrize("name", KERNELS)
def test_kernel_derivatives_equal_the_jacobian_contraction(name, batches):
    kernel, expected = KERNELS[name]
    np.testing.assert_allclose(kernel(*batches), expected(batches[0], batches[-1]), rtol=1e-12)
    check_state(kernel, *batches)


@pytest.mark.parametrize("nu, curvature", [(1.5, -3), (2.5, -5 / 3)])
def test_matern_has_its_curvature_at_distance_zero(nu, curvature):
    hessian = pb.hessian(lambda x: learn.MaternKernel(2.0, nu)(x[None], X[:1])[0, 0], X[0])
    np.testing.assert_allclose(hessian, curvature / 4 * np.eye(3), atol=1e-14)


def test_the_diagonal_is_exact_far_from_the_origin():
    assert np.all(np.diag(learn.MaternKernel(1e-3, 0.5)(X + 1e8)) == 1)


def test_positive_parameters_survive_any_step():
    kernel = 2.0 * learn.ARDKernel([1.0, 2.0])
    vector, unflatten = pb.flatten(kernel)
    moved = unflatten(vector - 50)
    assert moved.scale > 0 and np.all(moved.kernel.length_scale > 0)


def test_each_derivative_is_paid_for_alone_and_nothing_is_evaluated_again():
    log = []

    @pb.primitive
    def spy(x, name):
        log.append("forward")
        return x, lambda g: (log.append(name) or g, None)

    @dataclass
    class Spied:
        weights: np.ndarray

        def __call__(self, batch):
            return spy(spy(batch, "inputs") @ spy(self.weights, "parameters"), "shared")

    outputs, state = learn.evaluate(Spied(Z.T), X)
    assert log == ["forward"] * 3
    for ask, expected in [
        (state.weighted_parameter_derivative, ["parameters", "shared"]),
        (state.weighted_input_derivative, ["inputs", "shared"]),
        (state.weighted_derivatives, ["inputs", "parameters", "shared"]),
    ]:
        log.clear()
        ask(outputs)
        assert sorted(log) == expected


def test_a_weighted_derivative_can_itself_be_differentiated():
    def input_sensitivity(model):
        outputs, state = model.evaluate(X)
        return np.sum(state.weighted_input_derivative(np.ones(outputs.shape)) ** 2)

    pb.check_derivatives(input_sensitivity, dense(3, 2), order=1)


def test_states_chain_as_the_concatenation_does():
    first, second = dense(3, 4), dense(4, 2)
    hidden, first_state = first.evaluate(X)
    outputs, second_state = second.evaluate(hidden)
    _, weights = learn.squared_loss.value_with_derivative(outputs, X[:, :2])
    by_second, by_hidden = second_state.weighted_derivatives(weights)
    whole = pb.gradient(lambda model: learn.squared_loss(model(X), X[:, :2]), first >> second)
    np.testing.assert_allclose(whole.layers[0].weights, first_state.weighted_parameter_derivative(by_hidden).weights)
    np.testing.assert_allclose(whole.layers[1].bias, by_second.bias)


def test_convolution_is_scipys_correlation():
    model, images = MODELS["image"]
    padded = np.pad(images, [(0, 0), (1, 1), (1, 1), (0, 0)])
    expected = np.concatenate([correlate(padded, model.filters[None, ..., k], "valid") for k in range(2)], axis=-1)
    np.testing.assert_allclose(model(images).reshape(2, *model.output_shape), expected[:, ::2, ::2])


def test_radial_basis_and_normalizer_values():
    widths = np.arange(1, 6)
    np.testing.assert_allclose(learn.RadialBasis(Z, widths)(X), np.exp(-0.5 * (cdist(X, Z) / widths) ** 2))
    data = np.column_stack([rng.normal(1e6, 3, 2500), np.full(2500, 0.1)])
    normalized = learn.Normalizer.from_data(data)(data)
    np.testing.assert_allclose([normalized.mean(axis=0), normalized.std(axis=0)], [[0, 0], [1, 0]], atol=1e-9)


@pytest.mark.parametrize("convert", [np.ndarray.tolist, pd.DataFrame, lambda a: a.astype(np.uint8)])
@pytest.mark.parametrize("model", [dense(3, 2), learn.GaussianKernel(3)], ids=["model", "kernel"])
def test_lists_frames_and_integers_are_batches(model, convert):
    counts = np.array([[1, 2, 3], [4, 0, 1]])
    (outputs, state), (expected, expected_state) = model.evaluate(convert(counts)), model.evaluate(counts * 1.0)
    np.testing.assert_allclose([outputs, model(convert(counts))], [expected, expected])
    derivative = state.weighted_input_derivative([[1, 2], [3, 4]])
    np.testing.assert_allclose(derivative, expected_state.weighted_input_derivative([[1.0, 2.0], [3.0, 4.0]]))


@pytest.mark.parametrize(
    "mistake, message",
    [
        (lambda: (dense(3, 4) >> dense(5, 1))(X), r"shape \(4, 4\).*5 column"),
        (lambda: learn.Linear(np.ones((3, 2)), np.ones(3)), "bias"),
        (lambda: learn.Linear(3, 2), "from_sizes"),
        (lambda: learn.Convolution.from_sizes((2, 2, 1), (3, 3), 1, rng), "do not fit"),
        (lambda: learn.GaussianKernel(0), "length_scale is 0"),
        (lambda: -1 * learn.LinearKernel(), "scale is -1"),
        (lambda: learn.ARDKernel([1, 2])(X), "2 column"),
        (lambda: learn.GaussianKernel()(X, Z[:, :2]), "3 column"),
        (lambda: dense(2, 2).evaluate([[1, 2], [3, np.nan]]), "NaN in row 1, column 1"),
        (lambda: learn.MaternKernel(nu=1), "nu is 1"),
        (lambda: dense(3, 2).evaluate(X)[1].weighted_input_derivative(np.ones(4)), r"shape \(4, 2\)"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(pb.PullbackError, match=message) as caught:
        mistake()
    assert str(caught.value).startswith(f"{__file__}:{mistake.__code__.co_firstlineno}: ")
