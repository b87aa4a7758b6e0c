import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as reference
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

import pullback as pb
from pullback import learn
from pullback.learn import data

rng = np.random.default_rng(0)
X, Y, WEIGHTS = rng.normal(size=(23, 3)), rng.normal(size=(23, 2)), rng.uniform(size=23)
MODEL = learn.Linear(rng.normal(size=(3, 2)), rng.normal(size=2))


def squared_error(inputs=X, labels=Y, **options):
    return learn.ErrorFunction(MODEL, learn.squared_loss, inputs, labels, **options)


def test_two_layers_reach_96_percent_on_held_out_digits():
    inputs, labels = datasets.load_digits(return_X_y=True)
    train, test, train_labels, test_labels = train_test_split(inputs / 16, labels, random_state=0)
    network = learn.Dense.from_sizes(64, 32, 0) >> learn.Linear.from_sizes(32, 10, 1)
    error = learn.ErrorFunction(network, learn.cross_entropy, train, train_labels, batch_size=32)
    fitted = learn.minimize(error, network, "adam", learning_rate=0.01, steps=800)
    assert np.mean(fitted.point(test).argmax(axis=1) == test_labels) >= 0.96
    assert fitted.value == pytest.approx(error(fitted.point), rel=1e-12)


@pytest.mark.parametrize("method", ["lbfgs", "newton"])
@pytest.mark.parametrize("load, outputs", [(datasets.load_breast_cancer, 1), (datasets.load_iris, 3)])
def test_logistic_regression_matches_scikit_learn(load, outputs, method):
    inputs, labels = load(return_X_y=True)
    inputs = scale(inputs)
    expected = LogisticRegression(solver="newton-cg", tol=1e-12).fit(inputs, labels)
    model = learn.Linear(np.zeros((inputs.shape[1], outputs)), np.zeros(outputs))
    penalty = learn.TwoNorm(1 / len(inputs), of=lambda model: model.weights)
    error = learn.ErrorFunction(model, learn.cross_entropy, inputs, labels, regularizer=penalty)
    fitted = learn.minimize(error, model, method).point
    np.testing.assert_allclose(fitted.weights.T, expected.coef_, rtol=0, atol=1e-5)
    np.testing.assert_allclose(fitted.bias, expected.intercept_, rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    "kernel, theirs",
    [
        (learn.GaussianKernel(0.3), reference.RBF(0.3)),
        (learn.ARDKernel(np.linspace(0.1, 1, 10)), reference.RBF(np.linspace(0.1, 1, 10))),
        *((learn.MaternKernel(0.3, nu), reference.Matern(0.3, nu=nu)) for nu in (0.5, 1.5, 2.5)),
    ],
)
def test_gaussian_process_matches_scikit_learn(kernel, theirs):
    inputs, labels = datasets.load_diabetes(return_X_y=True)
    inputs, labels, unseen = inputs[:120], scale(labels[:120]), inputs[120:200]
    expected = GaussianProcessRegressor(theirs * 2.0 + reference.WhiteKernel(0.4), alpha=0, optimizer=None)
    evidence, slopes = expected.fit(inputs, labels).log_marginal_likelihood(expected.kernel_.theta, True)
    process = learn.GaussianProcess(2.0 * kernel, noise=0.4)
    value, gradient = learn.NegativeLogEvidence(inputs, labels).value_with_gradient(process)
    np.testing.assert_allclose([value, *pb.flatten(gradient)[0]], [-evidence, *-slopes], rtol=0, atol=1e-8)
    mean, deviation = expected.predict(unseen, return_std=True)
    np.testing.assert_allclose(process.predict(inputs, labels, unseen), (mean, deviation**2 - 0.4), atol=1e-10)


def test_a_gaussian_process_fits_data_that_has_no_noise():
    inputs = np.linspace(0, 3, 25)
    evidence = learn.NegativeLogEvidence(inputs, np.sin(inputs))
    process = learn.minimize(evidence, learn.GaussianProcess(1.0 * learn.GaussianKernel())).point
    assert 0 < process.noise < 1e-8
    np.testing.assert_allclose(process.predict(inputs, np.sin(inputs), [1.1])[0], np.sin(1.1), atol=1e-4)


@pytest.mark.parametrize("labels", [Y, np.arange(23) % 3], ids=["targets", "classes"])
def test_alignment_is_the_cosine_of_centred_gram_matrices(labels):
    kernel, centring = learn.ARDKernel([1.0, 2.0, 0.5]), np.eye(23) - 1 / 23
    ideal = labels @ labels.T if labels.ndim == 2 else labels[:, None] == labels
    ours, ideal = centring @ kernel(X) @ centring, centring @ ideal @ centring
    alignment = learn.KernelTargetAlignment(X, labels, batch_size=10)
    assert alignment(kernel) == pytest.approx(-np.sum(ours * ideal) / np.linalg.norm(ours) / np.linalg.norm(ideal))
    pb.check_derivatives(alignment, kernel)


@pytest.mark.parametrize("batch_size", [None, 1, 5])
def test_error_and_gradient_follow_the_formula(batch_size):
    penalties = [learn.OneNorm(0.1), learn.TwoNorm(0.3, of=lambda model: model.weights)]
    error = squared_error(weights=WEIGHTS, regularizer=penalties, batch_size=batch_size)
    w, b, shares = MODEL.weights, MODEL.bias, WEIGHTS[:, None] / WEIGHTS.sum()
    residuals = X @ w + b - Y
    expected = np.sum(shares * residuals**2) + 0.1 * (np.abs(w).sum() + np.abs(b).sum()) + 0.15 * np.sum(w**2)
    assert error(MODEL) == pytest.approx(expected, rel=1e-13)
    for value, gradient in (error.value_with_gradient(MODEL), pb.value_with_gradient(error, MODEL)):
        assert value == pytest.approx(expected, rel=1e-13)
        np.testing.assert_allclose(gradient.weights, 2 * X.T @ (shares * residuals) + 0.1 * np.sign(w) + 0.3 * w)
        np.testing.assert_allclose(gradient.bias, 2 * np.sum(shares * residuals, axis=0) + 0.1 * np.sign(b))


def test_every_operator_applies_to_an_error_function():
    model = learn.Dense.from_sizes(3, 2, 0)
    pb.check_derivatives(learn.ErrorFunction(model, learn.squared_loss, X, Y, batch_size=12), model)


def test_a_model_with_other_outputs_is_refused():
    with pytest.raises(learn.LearnError, match="checked for 2 column"):
        squared_error()(learn.Linear.from_sizes(3, 1, 0))


def test_a_derivative_that_a_sum_over_batches_cannot_see_is_never_dropped():
    def alignment(inputs, kernel):
        return learn.KernelTargetAlignment(inputs, Y)(kernel)

    def error(scale, model):
        return squared_error()(model >> (lambda outputs: scale * outputs))

    for function, hidden, model in [(alignment, X, learn.GaussianKernel()), (error, 2.0, MODEL)]:
        pb.check_derivatives(function, hidden, model, wrt=0, order=1)
        with pytest.raises(pb.NotDifferentiableError, match="not one of its arguments"):
            pb.gradient(function, hidden, model)


def test_a_plain_function_is_a_loss():
    error = learn.ErrorFunction(MODEL, lambda outputs, labels: (outputs - labels) ** 2, X, Y)
    assert error.value_with_gradient(MODEL) == squared_error().value_with_gradient(MODEL)
    with pytest.raises(learn.LearnError, match="one loss for each row"):
        learn.ErrorFunction(MODEL, lambda outputs, labels: np.mean(outputs - labels), X, Y)(MODEL)


def test_the_mini_batches_of_a_pass_average_to_the_whole():
    error = squared_error(X[:20], Y[:20], weights=WEIGHTS[:20], batch_size=5, regularizer=learn.TwoNorm(0.1))
    vector, unflatten = pb.flatten(MODEL)
    estimate = error.flattened(unflatten).estimator()
    estimates = [pb.flatten(estimate(vector))[0] for _ in range(4)]
    assert np.ptp(estimates, axis=0).all()
    np.testing.assert_allclose(np.mean(estimates, axis=0), pb.flatten(error.value_with_gradient(MODEL))[0])


def test_shuffling_in_groups_visits_each_row_once_a_pass(monkeypatch):
    monkeypatch.setattr(data, "SHUFFLED_AT_ONCE", 16)
    batches = np.array([*itertools.islice(data.shuffled_rows(50, 20, rng), 5)])
    np.testing.assert_array_equal(np.sort(batches.reshape(2, 50)), [np.arange(50)] * 2)


def peak_memory(run):
    tracemalloc.start()
    try:
        run()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_is_bounded_by_the_batch(tmp_path):
    np.save(tmp_path / "inputs.npy", rng.integers(0, 255, (20_000, 250), dtype=np.uint8))
    inputs, model = np.load(tmp_path / "inputs.npy", mmap_mode="r"), learn.Linear.from_sizes(250, 1, rng)

    def run(inputs):
        error = learn.ErrorFunction(model, learn.squared_loss, inputs, inputs[:, 0], batch_size=250, engine="closures")
        pb.gradient(error, model)
        learn.minimize(error, model, "adam", steps=3)

    run(inputs[:500])
    assert peak_memory(lambda: run(inputs)) < 3e6  # the data is 5 MB as it is stored, and 40 MB as floats


def test_alignment_never_holds_the_whole_gram_matrix():
    inputs = rng.normal(size=1200)
    alignment = learn.KernelTargetAlignment(inputs, inputs > 0, batch_size=30)
    warm_up = learn.KernelTargetAlignment(inputs[:250], inputs[:250] > 0)  # large arrays prepare the allocator, once
    warm_up.value_with_gradient(learn.GaussianKernel())
    assert peak_memory(lambda: alignment.value_with_gradient(learn.GaussianKernel())) < 8 * 1200**2


@pytest.mark.parametrize(
    "convert", [np.ndarray.tolist, pd.DataFrame, np.uint8, lambda a: pd.DataFrame(a, dtype="Int64")]
)
def test_lists_frames_and_integers_are_data(convert):
    inputs, labels = rng.integers(0, 9, (7, 3)), rng.integers(0, 2, 7)
    found = learn.ErrorFunction(MODEL, learn.cross_entropy, convert(inputs), convert(labels))(MODEL)
    assert found == pytest.approx(learn.cross_entropy(inputs @ MODEL.weights + MODEL.bias, labels) / 7)


def spoiled(array, place, value):
    array = array.astype(object if isinstance(value, str) else float)
    array[place] = value
    return array


@pytest.mark.parametrize(
    "options, message",
    [
        ({"labels": Y[:20]}, "inputs have 23 rows but the labels have 20"),
        ({"weights": WEIGHTS[:9]}, "the weights have 9"),
        ({"inputs": spoiled(X, (17, 2), np.nan)}, "inputs hold NaN in row 17, column 2"),
        ({"labels": spoiled(Y, (21, 0), np.inf)}, "labels hold inf in row 21"),
        ({"inputs": np.ma.masked_equal(X, X[6, 1])}, "NaN in row 6"),
        ({"inputs": pd.DataFrame(spoiled(X, (4, 0), "tall"))}, "other than numbers in row 4"),
        ({"inputs": [[1, 2, 3], [4, 5]]}, r"shape \(2,\) in row 1"),
        ({"labels": np.zeros(23, "datetime64[s]")}, "dtype datetime64"),
        ({"inputs": []}, "no rows"),
        ({"weights": spoiled(WEIGHTS, 8, -1)}, "weights hold -1.0 in row 8"),
        ({"weights": 0 * WEIGHTS}, "weights are 0"),
        ({"labels": Y[:, 0]}, "2 column"),
        ({"batch_size": 0}, "batch_size is 0"),
        ({"executor": 4}, "executor is a int"),
    ],
)
def test_bad_data_is_refused_with_its_row(options, message):
    with pytest.raises(learn.LearnError, match=message):
        squared_error(**{"batch_size": 5, **options})


def test_a_label_out_of_range_is_refused_with_its_row():
    with pytest.raises(learn.LearnError, match="2.0 in row 19.\nNumber the 2 classes"):
        learn.ErrorFunction(MODEL, learn.cross_entropy, X, spoiled(np.zeros(23), 19, 2), batch_size=4)
