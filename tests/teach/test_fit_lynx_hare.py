import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares, minimize

import pullback as pb

SCRIPT = Path(__file__).parents[2] / "tutorials" / "fit_lynx_hare.py"
PELTS = np.loadtxt(SCRIPT.with_name("lynx_hare.csv"), delimiter=",", usecols=(2, 1))


def reference_fit():
    """The same fit with another integrator, another optimizer and finite differences."""

    def residuals(p):
        a, b, c, d, *start = p
        rates = lambda t, u: [a * u[0] - b * u[0] * u[1], d * u[0] * u[1] - c * u[1]]
        solution = solve_ivp(rates, (0, 20), start, "DOP853", t_eval=np.arange(21), rtol=1e-10, atol=1e-10)
        return np.log(solution.y.T / PELTS).ravel()

    return least_squares(residuals, [0.55, 0.028, 0.8, 0.024, 34, 6], x_scale="jac").x


def test_the_fit_agrees_with_an_independent_one():
    script = runpy.run_path(str(SCRIPT))
    start = np.log([*script["GUESS"].values()])
    fit = minimize(pb.value_with_gradient(script["misfit"], wrt=0), start, args=(PELTS,), jac=True)
    assert_allclose(np.exp(fit.x), reference_fit(), rtol=1e-3)


def test_the_script_prints_the_fit_the_engine_and_the_time(tmp_path):
    run = subprocess.run([sys.executable, SCRIPT], cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    assert "Hudson's Bay Company" in run.stdout
    fitted = re.findall(r"^  \w.* ([\d.]+)$", run.stdout, re.MULTILINE)
    assert_allclose([*map(float, fitted)], reference_fit(), rtol=1e-3, atol=5e-5)  # four decimals are printed
    assert re.search(r"Engine: (source|native)\nOne gradient: [\d.]+ ms", run.stdout)
