import ast
import dataclasses
import math
import re
from types import SimpleNamespace

import numpy as np
import pytest
from listings import function_in, leaves, value_and_derivative

import pullback as pb

rng = np.random.default_rng(0)
A, B, C = rng.normal(size=(2, 3)), rng.normal(size=(3, 4)), rng.normal(size=(4, 2))
each_form = pytest.mark.parametrize("form", ["pullback", "adjoint"])
each_mode = pytest.mark.parametrize("mode", ["reverse", "forward"])


def statements(text):
    return [line.strip() for line in text.rpartition("\ndef ")[2].splitlines()[1:] if line]


def assert_close(found, expected):
    for a, b in zip(leaves(found), leaves(expected), strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-10, atol=1e-12, strict=True)


def assert_pulls_back(text, f, *args):
    value, pullback = function_in(text)(*args)
    expected, pull = pb.value_with_pullback(pb.differentiable(f, engine="closures"), *args)
    seed = rng.normal(size=np.shape(value)) if np.shape(value) else 0.7
    assert_close((value, pullback(seed), pullback(seed)), (expected, pull(seed), pull(seed)))


def shared(x, y):
    s = x * x
    return np.sin(s) + s * y


def sine_of_product(a, b, c):
    z = np.sin(a @ b) @ c
    return z


def chain(a, b, c):
    z = a @ b @ c
    return z


def test_pullback_form_computes_each_intermediate_once_and_shows_fan_in():
    assert statements(pb.source(shared, 3.0, 2.0)) == [
        "s = x * x",
        "value = np.sin(s) + s * y",
        "def pullback(d_value):",
        "d_y = d_value * s",
        "d_s = d_value * y",
        "d_s += d_value * np.cos(s)",
        "d_x = 2 * (d_s * x)",
        "return d_x, d_y",
        "return value, pullback",
    ]


def test_nested_matrix_adjoints():
    nested = pb.source(sine_of_product, A, B, C, form="adjoint", canonicalize=False)
    assert "def a_sine_of_product(a, b, c, a_z):" in nested
    assert {"a_b = a.T @ ((a_z @ c.T) * np.cos(a @ b))", "return a_a, a_b, a_c, z"} <= {*statements(nested)}
    assert {"a_a = a_z @ c.T @ b.T", "a_b = a.T @ (a_z @ c.T)", "a_c = (a @ b).T @ a_z"} <= {
        *statements(pb.source(chain, A, B, C, form="adjoint", canonicalize=False))
    }


def test_forward_adjoint_form_pairs_each_tangent_with_its_argument():
    text = pb.source(chain, A, B, C, form="adjoint", mode="forward")
    assert "def g_chain(g_a, a, g_b, b, g_c, c):" in text
    assert statements(text)[-1] == "return g_z, z"
    assert_close(function_in(text)(A, A, 2 * B, B, -C, C), (2 * A @ B @ C, A @ B @ C))


@each_mode
def test_canonical_form_has_one_operation_a_statement(mode):
    tree = ast.parse(pb.source(sine_of_product, A, B, C, form="adjoint", mode=mode, canonicalize=True))
    for statement in tree.body[-1].body[:-1]:
        code = ast.unparse(statement)
        assert sum(isinstance(node, ast.BinOp | ast.Call) for node in ast.walk(statement)) + code.count(".T") == 1


def blend(a, b, c):
    z = np.sin(a * b) + c
    return np.sum(z * z + z)


SHAPES = [((), (), ()), ((2, 3), (2, 3), (2, 3)), ((2, 1), (3,), ()), ((), (), (4, 2)), ((3,), (2, 1, 1), (1, 3))]


def operands(shapes):
    return [rng.normal(size=shape) if shape else float(rng.normal()) for shape in shapes]


def test_sums_appear_only_where_the_example_needs_them():
    plain = pb.source(shared, A, A)
    assert "sum" not in plain
    assert "# Holds for x of shape (2, 3); y of shape (2, 3).\n" in plain
    assert "d_y = np.sum(d_value * s, axis=0)" in pb.source(shared, A, A[0])


@pytest.mark.parametrize("example", SHAPES[:3])
def test_reductions_give_one_text_for_scalars_and_matrices(example):
    text = pb.source(blend, *operands(example), reductions=True)
    assert text == pb.source(blend, *operands(SHAPES[3]), reductions=True)
    assert "any shapes" in text
    for shapes in SHAPES:
        assert_pulls_back(text, blend, *operands(shapes))


@each_form
def test_reductions_in_forward_mode_broadcast_the_tangent(form):
    def shifted(a, b, c):
        return np.sum(np.sin(a * b) + c)

    text = pb.source(shifted, 1.0, 2.0, 3.0, wrt=0, mode="forward", form=form, reductions=True)
    assert "any shapes" in text
    for args in map(operands, SHAPES):
        _, slope = value_and_derivative(text, args, np.ones_like(args[0]), "forward", form)
        assert_close(slope, np.sum(pb.gradient(shifted, *args, wrt=0)))


def test_reductions_keep_a_real_cotangent_real():
    def f(x, y):
        return np.abs(np.exp(1j * x) * y + 1)

    assert_pulls_back(pb.source(f, 1.0, 2.0, reductions=True), f, A, A[0])


def test_reductions_claim_no_more_than_is_true():
    text = pb.source(chain, A, B, C, reductions=True)
    assert "as many axes as these" in text
    assert_pulls_back(text, chain, B, C, A)
    assert "# Holds for x of shape (2, 3).\n" in pb.source(lambda x: np.mean(x), A, reductions=True)
    assert "any shapes" not in pb.source(lambda x: x * x if np.ndim(x) else 3 * x, 1.0, reductions=True)


@pb.primitive
def scaled_power(n, x, scale):
    y = x**n
    return scale * y, lambda g: (None, g * scale * n * y / x, np.sum(g * y))


def test_a_primitive_is_printed_as_a_helper():
    def f(x, scale):
        return np.sum(scaled_power(3, x, scale) * x)

    text = pb.source(f, A, 2.0)
    assert "def scaled_power(n, x, scale):" in text
    assert "pb." not in text
    assert_pulls_back(text, f, A + 5, 3.0)
    with pytest.raises(pb.CompileError, match="forward mode of the primitive scaled_power"):
        pb.source(f, A, 2.0, mode="forward")


@each_form
def test_a_forward_rule_is_printed_as_a_helper(form):
    @pb.primitive
    def power(n, x):
        return x**n, lambda g: (None, g * n * x ** (n - 1))

    @pb.differential_of(power)
    def power_forward(n, x):
        return x**n, lambda _, t: t * n * x ** (n - 1)

    text = pb.source(lambda x: np.sum(power(3, x)), A, mode="forward", form=form)
    assert "def power_forward(n, x):" in text
    assert_close(value_and_derivative(text, [C[:3].T], A, "forward", form)[1], np.sum(3 * C[:3].T ** 2 * A))


def test_keys_need_not_be_strings():
    def f(wells):
        return wells[0, 1] * wells[2.5] ** 2

    assert_pulls_back(pb.source(f, {(0, 1): 1.0, 2.5: 2.0}), f, {(0, 1): 3.0, 2.5: 4.0})


def test_a_primitive_in_a_loop_brings_what_it_refers_to():
    rate = 0.25

    @pb.primitive
    def decay(x: float) -> tuple:
        y = math.exp(-rate * x)
        return y, lambda g: -rate * y * g

    def f(x):
        for _ in range(30):
            x = x + decay(x)
        return x

    assert_pulls_back(pb.source(f, 1.0), f, 2.0)


def test_solve_and_cholesky_are_printed_as_helpers():
    def f(matrix, b):
        factor = np.linalg.cholesky(matrix)
        x = np.linalg.solve(factor, b)
        return x @ x

    text = pb.source(f, np.eye(3), B[:, 0])
    assert "d_matrix = cholesky_pullback(d_factor, factor, matrix)" in text
    assert text.count("solve_pullback(") == 2
    assert_pulls_back(text, f, B @ B.T, B[:, 1])


def climb(x, n):
    y = 1.0
    for _ in range(n):
        if y > 10:  # noqa: SIM108
            y = y / x
        else:
            y = y * x + math.sin(x)
    return y


def root(a):
    x = a
    while abs(x * x - a) > 1e-12:
        x = 0.5 * (x + a / x)
    return x


def test_loops_and_branches_stay():
    text = pb.source(climb, 2.0, 5)
    assert text.count("range(n)") == text.count("else:") == 2
    assert_pulls_back(text, climb, 3.0, 9)
    assert "while" in pb.source(root, 2.0)
    assert_pulls_back(pb.source(root, 2.0), root, 900.0)


def test_an_adjoint_is_read_before_its_place_is_cleared():
    def f(x, s):
        y = x * s
        y[x > 0] = s
        y[1:] = s * y[:-1]
        return y

    x = np.array([1.0, -2.0, 3.0, 4.0])
    assert_pulls_back(pb.source(f, x, 0.7), f, -x, 0.3)


def test_results_that_have_no_derivative_take_no_seed():
    def f(x):
        return np.argmax(x), np.frexp(x)[0], "label"

    (place, _, label), pullback = function_in(pb.source(f, np.ones(2)))(np.array([1.0, 4.0]))
    assert (place, label) == (1, "label")
    assert_close(pullback((None, np.ones(2), None)), np.array([0.5, 0.125]))


def test_the_forward_adjoint_form_runs_a_loop_once():
    assert pb.source(climb, 2.0, 5, mode="forward", form="adjoint").count("range(n)") == 1


def test_a_derivative_is_numbered_like_its_value():
    def f(weights, h):
        for w in weights:
            h = np.sin(w * h)
        return h

    text = pb.source(f, [1.0, 2.0, 3.0], 0.5, wrt=0)
    assert re.findall(r"(\w+) = weights\[\d\]", text) == ["w", "w_2", "w_3"]
    assert "return [d_w, d_w_2, d_w_3]" in text


def masked_sum(x):
    y = np.sqrt(x)
    return np.sum(np.where(x > 0, y, 0) + np.where(x > 1, y * y, 0))


@each_mode
@each_form
@pytest.mark.parametrize(
    "f, slopes",
    [
        (lambda x: np.sum(np.where(x > 0, np.sqrt(x), 0)), [0, 0, 0.25]),
        (lambda x: np.sum(np.where(x <= 0, 1, x * np.log(x))), [0, 0, np.log(4) + 1]),
        (lambda x: np.sqrt(x)[2], [0, 0, 0.25]),
        (masked_sum, [0, 0, 1.25]),
    ],
)
def test_a_masked_branch_does_not_poison_the_text(f, slopes, mode, form):
    x = np.array([0.0, -1.0, 4.0])
    text = pb.source(f, x, mode=mode, form=form)
    with np.errstate(all="ignore"):
        _, found = value_and_derivative(text, [x], 1.0 if mode == "reverse" else np.ones(3), mode, form)
    assert_close(found, np.array(slopes) if mode == "reverse" else sum(slopes))


def test_a_simple_mask_holds_away_from_the_example():
    text = pb.source(lambda x: np.where(x > 0, np.sqrt(x), 0), np.ones(2))
    assert "d_x = np.where(mask, d_value / (2 * sqrt_x), 0)" in text


def test_a_masked_scalar_may_be_a_python_float():
    for f in (lambda x: np.where(x > 0, np.sqrt(x), 0), lambda x: np.where(x > 0, np.log(x), 0)):
        with np.errstate(all="ignore"):
            assert function_in(pb.source(f, 0.0))(0.0)[1](1.0) == 0


def chosen(a, b):
    if a[0, 0] > 0:
        return a + b
    return b


@pytest.mark.parametrize("reductions", [False, True])
@pytest.mark.parametrize(
    "f", [lambda a, b: a + b, lambda a, b: a, lambda a, b: (a + b).T, lambda a, b: np.sum(a + b, axis=0), chosen]
)
def test_cotangents_share_memory_with_nothing(f, reductions):
    args = np.ones((2, 2)), np.ones((2, 2))
    value, pullback = function_in(pb.source(f, *args, reductions=reductions))(*args)
    seed = np.ones_like(value)
    arrays = [*pullback(seed), *pullback(seed), seed, *args]
    assert all(array.flags.writeable for array in arrays)
    assert not any(np.shares_memory(a, b) for i, a in enumerate(arrays) for b in arrays[:i])
    assert np.all(seed == 1)


def test_a_tangent_is_not_its_seed():
    _, tangent = value_and_derivative(pb.source(lambda x: x + 1, A, mode="forward"), [A], A, "forward", "pullback")
    assert_close(tangent, A)
    assert not np.shares_memory(tangent, A)


def test_names_that_the_text_needs_are_not_hidden():
    def f(range, pullback, d_value, lambda_, reversed):
        next = range * pullback
        for _ in np.arange(30):
            next = np.sin(next) * d_value + lambda_ * reversed
        return next

    text = pb.source(f, 0.1, 0.2, 0.3, 0.4, 0.5)
    assert "lambda_," in text
    assert_pulls_back(text, f, 0.5, 0.4, 0.3, 0.2, 0.1)


HOSTILE = [
    "'\nraise SystemExit\n#",
    "<script>alert(1)</script>",
    "args[1]",
    "\0\r\u2028²",
    '"""',
    "{0}\\",
    "v1",
    "v4",
    "v7",
]


@each_mode
@pytest.mark.parametrize("key", HOSTILE)
def test_strings_stay_text(key, mode):
    def f(table, label, **options):
        return {label: table[label] ** 2 * options[label]}

    f.__name__ = key
    text = pb.source(f, {key: 3.0}, key, wrt=0, mode=mode, **{key: 2.0})
    value, linear = function_in(text)({key: 4.0}, key, 2.0)
    assert (value, linear({key: 1.0})) == ({key: 32.0}, {key: 16.0})
    assert "<script" not in text._repr_html_()


def test_an_object_has_a_namespace_for_a_derivative():
    @dataclasses.dataclass
    class Line:
        slope: float
        offset: float

    def f(line, x):
        return np.sum(line.slope * x + line.offset)

    _, pullback = function_in(pb.source(f, Line(1.0, 2.0), A, wrt=0))(Line(3.0, 4.0), A)
    assert pullback(1.0) == SimpleNamespace(slope=np.sum(A), offset=6.0)


def test_showing_has_no_side_effects():
    calls, generator = [], np.random.default_rng(1)

    def f(x, generator):
        calls.append(1)
        return np.sum(x * generator.normal(size=3))

    text = pb.source(f, np.ones(3), generator)
    assert not calls
    assert_close(function_in(text)(np.ones(3), generator)[1](1.0), np.random.default_rng(1).normal(size=3))


def test_bad_choices_are_named():
    with pytest.raises(pb.PullbackError, match="not a choice"):
        pb.source(shared, 1.0, 2.0, mode="sideways")


def test_a_short_loop_stays_a_loop():
    def f(x):
        total = 0.0
        for i in range(len(x)):
            total += np.sin(x[i])
        return total

    assert "for i in range(" in pb.source(f, np.ones(3))
