import importlib.util
import itertools

import numpy as np
import pytest

import pullback as pb
from pullback import learn
from pullback.learn import monitoring

SETTINGS = {
    "gradient_descent": {"learning_rate": 0.1, "momentum": 0.5},
    "adam": {"learning_rate": 0.1},
}
needs_scipy = pytest.mark.skipif(importlib.util.find_spec("scipy") is None, reason="needs scipy")
SEARCHES = [pytest.param(method, marks=needs_scipy) for method in ("lbfgs", "bfgs", "cg", "newton")]
each_method = pytest.mark.parametrize("method", ["gradient_descent", "adam", "rprop", *SEARCHES])


def bowl(p):
    return np.sum(np.cosh(p["w"] - np.array([1, -1]))) + (p["pair"][0] - 2) ** 2 - 2


def rosenbrock(x):
    return 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2


@each_method
def test_finds_the_minimum_in_the_structure_of_the_start(method):
    start, seen = {"w": np.zeros(2), "pair": (0.0, "kept")}, []
    result = learn.minimize(bowl, start, method, tolerance=1e-6, callback=seen.append, **SETTINGS.get(method, {}))
    np.testing.assert_allclose([*result.point["w"], result.point["pair"][0]], [1, -1, 2], atol=1e-5)
    assert result.point["pair"][1] == "kept" and not start["w"].any()
    assert result.reason.startswith("Converged") and result.value == pytest.approx(bowl(result.point), abs=1e-14)
    assert [step.number for step in seen] == [*range(1, len(result.history))]
    np.testing.assert_allclose(result.history, [bowl(start), *(bowl(step.point) for step in seen)], atol=1e-14)


@each_method
@pytest.mark.parametrize("steps", [0, 3])
def test_the_limit_on_steps(method, steps):
    result = learn.minimize(rosenbrock, np.array([0.5, 0.2], np.float32), method, steps=steps)
    assert len(result.history) == steps + 1 and f"limit of {steps}" in result.reason
    assert result.point.dtype == np.float32


def points_visited(method):
    points = []
    learn.minimize(rosenbrock, np.array([-1.0, 2.0]), method, steps=9, callback=lambda step: points.append(step.point))
    return points


def test_adam_follows_the_paper():
    x, m, v = np.array([-1.0, 2.0]), 0, 0
    for t, point in enumerate(points_visited(learn.Adam(0.1, 0.8, 0.9, 0.5)), 1):
        g = pb.gradient(rosenbrock, x)
        m, v = 0.8 * m + 0.2 * g, 0.9 * v + 0.1 * g**2
        x = x - 0.1 * m / (1 - 0.8**t) / (np.sqrt(v / (1 - 0.9**t)) + 0.5)
        np.testing.assert_allclose(point, x, rtol=1e-12)


def test_momentum_is_the_heavy_ball():
    x = before = np.array([-1.0, 2.0])
    for point in points_visited(learn.GradientDescent(1e-4, 0.7)):
        x, before = x - 1e-4 * pb.gradient(rosenbrock, x) + 0.7 * (x - before), x
        np.testing.assert_allclose(point, x, rtol=1e-12)


def test_rprop_grows_its_step_then_pauses_and_halves_it():
    points = []
    method = learn.Rprop(first_step=1, growth=2)
    learn.minimize(lambda x: (x - 5) ** 2, 0, method, steps=5, callback=lambda step: points.append(step.point))
    assert points == [1, 3, 7, 7, 5]


@each_method
def test_a_callback_can_stop_the_run(method):
    result = learn.minimize(rosenbrock, [0.5, 0.2], method, callback=lambda step: step.number == 2)
    assert len(result.history) == 3 and result.reason == "The callback asked to stop at step 2."


@pytest.mark.parametrize("method", [learn.Adam(2.0), SEARCHES[0]])
def test_ctrl_c_keeps_the_best_point(method):
    values = []

    def interrupted(x):
        if len(values) == 6:
            raise KeyboardInterrupt
        values.append(float(pb.without_derivative(value := rosenbrock(x))))
        return value

    result = learn.minimize(interrupted, np.array([-1.0, 2.0]), method)
    assert result.reason.startswith("Interrupted after")
    assert result.value == min(values) == rosenbrock(result.point)


def test_ctrl_c_keeps_the_best_point_of_mini_batches_that_blew_up():
    inputs = np.random.default_rng(0).normal(size=(40, 2))
    model = learn.Linear(np.zeros(2), 0.0)
    error = learn.ErrorFunction(model, learn.squared_loss, inputs, inputs @ [1, 2], batch_size=8)

    def spoil_then_interrupt(step):
        if step.number == 110:
            step.vector[:] = 100
        if step.number == 115:
            raise KeyboardInterrupt

    result = learn.minimize(error, model, "gradient_descent", callback=spoil_then_interrupt)
    assert result.value == error(result.point) < 0.1 < result.history[-1]


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(
    "method, step", [(learn.GradientDescent(0.5, 0), 3), pytest.param("lbfgs", 1, marks=needs_scipy)]
)
def test_nan_stops_the_run_and_names_the_step(method, step):
    with pytest.warns(RuntimeWarning, match=f"NaN at step {step}"):
        result = learn.minimize(lambda x: np.sqrt(x), 0.9, method)
    assert result.reason == f"The objective is NaN at step {step}."
    assert result.value == np.sqrt(result.point) == min(result.history)


@pytest.mark.parametrize("method", SEARCHES)
def test_a_search_backs_off_from_an_infinite_value(method):
    result = learn.minimize(lambda x: 10 * x - np.log(x) if x > 0 else np.inf, 0.5, method)
    assert result.point == pytest.approx(0.1, rel=1e-6)


def test_only_a_long_run_shows_a_bar(capsys, monkeypatch):
    pytest.importorskip("tqdm")
    learn.minimize(rosenbrock, [0.0, 0.0], "adam", steps=5)
    monkeypatch.setattr(monitoring, "time", type("Clock", (), {"monotonic": itertools.count().__next__}))
    learn.minimize(rosenbrock, [0.0, 0.0], "adam", steps=5, progress=False)
    assert capsys.readouterr().err == ""
    learn.minimize(rosenbrock, [0.0, 0.0], "adam", steps=5)
    assert "5/5" in capsys.readouterr().err


@pytest.mark.parametrize(
    "start, options, message",
    [
        (1.0, {"method": "adamw"}, "no method 'adamw'"),
        (1.0, {"method": "adam", "rate": 1}, "no setting 'rate'.\n.*learning_rate"),
        (1.0, {"method": "adam", "learning_rate": -1}, "learning_rate is -1"),
        (1.0, {"steps": 1.5}, "steps is 1.5"),
        ("text", {}, "0 parameters"),
        (np.ones(2), {"method": "adam"}, "one real number"),
    ],
)
def test_mistakes_are_named(start, options, message):
    with pytest.raises(pb.PullbackError, match=message) as caught:
        learn.minimize(np.square, start, **options)
    assert str(caught.value).splitlines()[0].endswith(": learn.minimize(np.square, start, **options)")
