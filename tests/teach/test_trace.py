import math
import subprocess
import sys
from dataclasses import dataclass
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb


@pb.differentiable
def fan_in(x, y):
    s = x * x
    return np.sin(s) + s * y


def recurrence(x, steps):
    u = np.zeros(steps)
    u[0] = x
    for i in range(1, steps):
        u[i] = math.cos(u[i - 1])
    return u[-1]


def column(table, name):
    return [getattr(row, name) for row in table]


def test_rows_match_a_calculation_by_hand():
    table, c = pb.trace(fan_in, 3.0, 2.0), math.cos(9)
    assert column(table, "name") == ["v1", "v2", "v3", "v4", "v5", "v6"]
    assert column(table, "formula") == ["x", "y", "v1 * v1", "sin(v3)", "v3 * v2", "v4 + v5"]
    assert column(table, "operation") == ["input", "input", "multiply", "sin", "multiply", "add"]
    assert column(table, "parents") == [(), (), ("v1", "v1"), ("v3",), ("v3", "v2"), ("v4", "v5")]
    assert column(table, "partials") == [(), (), (3, 3), (pytest.approx(c),), (2, 9), (1, 1)]
    assert_allclose(column(table, "value"), [3, 2, 9, math.sin(9), 18, math.sin(9) + 18])
    assert_allclose(column(table, "tangent"), [1, 0, 6, 6 * c, 12, 6 * c + 12])
    assert_allclose(column(table, "adjoint"), [6 * c + 12, 9, c + 2, 1, 1, 1])
    assert [row.site.text for row in table[1:4]] == ["def fan_in(x, y):", "s = x * x", "return np.sin(s) + s * y"]
    assert column(table, "is_output") == [False] * 5 + [True]
    assert table.value == fan_in(3.0, 2.0)


def test_seeds():
    table = pb.trace(fan_in, 3.0, 2.0, tangent=(None, 1), cotangent=10)
    assert (table[-1].tangent, table["y"].adjoint) == (9, 90)
    with pytest.raises(pb.PullbackError, match="has shape"):
        pb.trace(np.sin, np.ones(3), tangent=np.ones(2))
    with pytest.raises(KeyError, match="v1 to v6"):
        table["v7"]


def test_inputs_are_named_as_the_user_would():
    @dataclass
    class Spring:
        stiffness: float

    def energy(spring, state, *rest, scale=1.0):
        return scale * spring.stiffness * state["x"][0] * rest[0]

    table = pb.trace(energy, Spring(2.0), {"x": [3.0]}, 5.0, wrt=(0, 1, 2, "scale"))
    assert column(table, "formula")[:4] == ["spring.stiffness", "state['x'][0]", "args[0]", "scale"]
    assert column(table, "adjoint")[:4] == [15, 10, 6, 30]


def test_a_store_shows_what_it_wrote_although_that_is_overwritten():
    def f(x):
        u = np.zeros(3)
        u[1] = x
        u[1] = 5 * u[1]
        return np.sum(u * u)

    stores = [row for row in pb.trace(f, 2.0) if row.operation == "assign"]
    assert [(row.value, row.tangent, row.adjoint) for row in stores] == [(2, 1, 100), (10, 5, 20)]


def test_partials_of_arrays():
    a, x = np.arange(6.0).reshape(2, 3), np.array([1.0, 2.0, 3.0])
    _, _, product, scaled, total = pb.trace(lambda x, k: np.sum(k * (a @ x)), x, 2.0)
    assert product.partials == (None,)
    assert_array_equal(scaled.partials, [a @ x, [2, 2]])
    assert_array_equal(total.partials, [[1, 1]])


def test_each_result_of_a_primitive_has_a_row():
    @pb.primitive
    def both(x):
        return (x * x, 3 * x), lambda g: 2 * x * g[0] + 3 * g[1]

    table = pb.trace(lambda x: math.prod(both(x), start=1.0), 2.0)
    assert [(row.formula, row.partials) for row in table[1:3]] == [("both(v1)[0]", (4,)), ("both(v1)[1]", (3,))]
    assert table["x"].adjoint == table[-1].tangent == 36


def test_without_forward_mode_the_rest_is_still_shown():
    @pb.primitive
    def clipped(x):
        return x, lambda g: np.clip(g, -1, 1)

    table = pb.trace(lambda x: 5 * clipped(x), 2.0)
    assert (table["x"].adjoint, table["x"].tangent) == (1, None)
    assert "No tangents: The pullback of clipped is not linear" in str(table)


def test_complex_adjoints_are_gradients():
    assert pb.trace(lambda z: (z * z).real, 1 + 2j)["z"].adjoint == 2 - 4j


def test_the_function_runs_once():
    calls = []
    str(pb.trace(lambda x: calls.append(1) or x * x, 2.0))
    assert calls == [1]


def test_text_is_aligned():
    header, _, *lines = str(pb.trace(fan_in, 3.0, 2.0)).splitlines()
    operations = [line[header.index("operation") :].split()[0] for line in lines]
    assert operations == ["input", "input", "multiply", "sin", "multiply", "add"]


def test_a_long_trace_is_elided():
    table = pb.trace(recurrence, 0.5, 100)
    assert len(table) == 300
    assert len(str(table).splitlines()) == 43
    assert "260 more rows" in str(table) and "260 more rows" in table._repr_html_()
    assert str(table).splitlines()[-1].startswith("v300")
    assert len(table.to_text(max_rows=None).splitlines()) == 302
    assert len(table.to_pandas()) == 300


def test_the_users_text_stays_text_in_html():
    key = "<b>&$x$"
    page = ElementTree.fromstring(pb.trace(lambda d: d[key] * 2 if d[key] < 3 else 0, {key: 1.0})._repr_html_())
    assert page.find(".//b") is None
    assert "d['<b>&$x$']" in ["".join(cell.itertext()) for cell in page.iter("td")]


def test_data_frame():
    frame = pb.trace(fan_in, 3.0, 2.0).to_pandas()
    assert frame.loc["v5", ["formula", "value", "partials", "adjoint"]].tolist() == ["v3 * v2", 18, (2, 9), 1]
    assert frame.loc["v3", "source"] == "s = x * x"
    assert frame["adjoint"].dtype == float


@pytest.mark.filterwarnings("ignore:invalid value")
def test_first_non_finite_value():
    def f(x):
        shifted = x - 2
        logs = np.log(shifted)
        return np.sum(logs * x)

    found = pb.trace(f, np.array([3.0, 1.0])).first_non_finite()
    assert (found.direction, found.site.text) == ("forward", "logs = np.log(shifted)")
    assert f"{__file__}:{found.site.line}" in str(found)


def test_first_non_finite_adjoint_blames_the_operation_and_not_its_operand():
    def f(x):
        squared = np.sum(x * x)
        length = np.sqrt(squared)
        return length + 1

    found = pb.trace(f, np.zeros(2)).first_non_finite()
    assert (found.direction, found.site.text) == ("reverse", "length = np.sqrt(squared)")


def test_a_masked_pole_is_not_reported():
    table = pb.trace(lambda x: np.sum(np.where(x > 0, np.sqrt(x), 0)), np.array([0.0, 4.0]))
    assert table.first_non_finite() is None
    assert_array_equal(table["x"].adjoint, [0, 0.25])


def test_extras_load_on_first_use_and_a_missing_one_names_its_command():
    script = """
import sys
import pullback as pb
assert not {"matplotlib", "pandas", "pullback.plot", "pullback.learn"} & set(sys.modules)
class Uninstalled:
    def find_spec(name, *_):
        if name in ("matplotlib", "pandas"):
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Uninstalled)
table = pb.trace(abs, 1.0)
for use in (table.to_pandas, table.graph, lambda: pb.plot.derivatives(abs, (1, 2))):
    try:
        use()
    except ImportError as error:
        print(error)
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed.count('pip install ".[teach]"') == 3


def test_a_tangent_passes_through_an_imaginary_part():
    assert pb.trace(lambda x: 2 * (1j * x).imag, 4.0)[-1].tangent == 2


def test_a_function_marked_for_a_compiled_engine_is_traced_with_its_own_wrt():
    table = pb.trace(pb.differentiable(fan_in, wrt="y", engine="source"), 3.0, 2.0)
    assert column(table, "formula") == ["y", "9 * v1", "0.412118 + v2"]
