"""Fit the Lotka-Volterra predator-prey model to the Hudson's Bay Company's pelt counts of 1900 to 1920.

The simulation is plain NumPy, with loops and assignment into an array. `pullback` supplies its gradient,
and SciPy does the rest. The data's sources are in lynx_hare.csv.
"""

import timeit
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

import pullback as pb

STEPS_PER_YEAR = 5
GUESS = {
    "hare birth rate": 0.6,
    "predation rate": 0.03,
    "lynx death rate": 0.6,
    "lynx birth rate": 0.03,
    "hares in 1900": 30.0,
    "lynx in 1900": 4.0,
}


def growth(population, rates):
    hares, lynx = population
    return np.array([(rates[0] - rates[1] * lynx) * hares, (rates[3] * hares - rates[2]) * lynx])


def simulate(parameters, years):
    """Hares and lynx in each year, by the classical Runge-Kutta method."""
    rates, now, h = parameters[:4], parameters[4:], 1 / STEPS_PER_YEAR
    history = np.zeros((years, 2))
    history[0] = now
    for year in range(1, years):
        for _ in range(STEPS_PER_YEAR):
            k1 = growth(now, rates)
            k2 = growth(now + h / 2 * k1, rates)
            k3 = growth(now + h / 2 * k2, rates)
            k4 = growth(now + h * k3, rates)
            now = now + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        history[year] = now
    return history


def misfit(log_parameters, pelts):
    """The mean squared error of the logarithms. Fitting the parameters' logarithms keeps them positive."""
    predicted = simulate(np.exp(log_parameters), len(pelts))
    return np.mean((np.log(predicted) - np.log(pelts)) ** 2)


def main():
    years, lynx, hares = np.loadtxt(Path(__file__).with_name("lynx_hare.csv"), delimiter=",", unpack=True)
    pelts = np.column_stack([hares, lynx])

    misfit_with_gradient = pb.value_with_gradient(misfit, wrt=0)
    fit = minimize(misfit_with_gradient, np.log(list(GUESS.values())), args=(pelts,), jac=True)
    if not fit.success:
        raise SystemExit(f"The fit did not converge: {fit.message}")

    print(f"Lotka-Volterra model of lynx and hare pelts (thousands), {years[0]:.0f} to {years[-1]:.0f}")
    print("Data: Hudson's Bay Company, as tabulated by P. Howard (2009) and B. Carpenter (2018)\n")
    for name, value in zip(GUESS, np.exp(fit.x)):
        print(f"  {name:<16}{value:9.4f}")
    print(f"\nRMS error of the logarithms: {np.sqrt(fit.fun):.4f}, after {fit.njev} gradients")

    gradient_time = min(timeit.repeat(lambda: misfit_with_gradient(fit.x, pelts), number=1, repeat=10))
    plain_time = min(timeit.repeat(lambda: misfit(fit.x, pelts), number=1, repeat=10))
    print(f"Engine: {pb.explain(misfit, fit.x, pelts, wrt=0).engine}")
    print(f"One gradient: {1e3 * gradient_time:.3g} ms (one plain call of the model: {1e3 * plain_time:.3g} ms)")


if __name__ == "__main__":
    main()
