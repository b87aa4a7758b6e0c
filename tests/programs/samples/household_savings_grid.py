"""Distance from wealth targets of households that save by the endogenous grid method."""

import numpy as np


class Utility:
    def __init__(self, aversion):
        self.marginal = lambda c: c**-aversion
        self.inverse = lambda m: np.power(m, -1 / aversion)


def stationary(chain):
    values, vectors = np.linalg.eig(chain.T)
    weights = vectors[:, np.argmax(values.real)].real
    return weights / weights.sum()


def objective(p, grid, targets):
    beta, aversion, r, stay, spread = (p[name] for name in ("beta", "aversion", "r", "stay", "spread"))
    u = Utility(aversion)
    chain = np.full((3, 3), (1 - stay) / 2)
    chain[range(3), range(3)] = stay
    chain[0] = chain[0] * [1.1, 1, 1] / (chain[0] @ [1.1, 1, 1])
    income = np.exp(np.linspace(-spread, spread, 3))
    cash = np.add.outer(income, (1 + r) * grid)
    consumption = 0.5 * cash
    for _ in range(25):
        today = u.inverse(beta * (1 + r) * chain @ u.marginal(consumption))
        saving = np.array([np.interp(m, c + grid, grid) for m, c in zip(cash, today)])
        consumption = cash - saving

    left = np.clip(np.digitize(saving, grid) - 1, 0, grid.size - 2)
    share = (grid[left + 1] - saving) / np.diff(grid)[left]
    mass = np.tile(stationary(chain)[:, None] / grid.size, grid.size)
    rows = np.indices(mass.shape)[0]
    for _ in range(15):
        moved = np.zeros(mass.shape)
        np.add.at(moved, (rows, left), share * mass)
        np.add.at(moved, (rows, left + 1), (1 - share) * mass)
        mass = chain.T @ moved

    people = mass.sum(axis=0)
    lorenz = np.append(0, np.cumsum(people * grid))
    gini = 1 - np.inner(people, lorenz[1:] + lorenz[:-1]) / lorenz[-1]
    return np.linalg.norm(np.subtract([lorenz[-1], gini, people[0]], targets))


def inputs(rng):
    p = dict(beta=0.95, aversion=2.2, r=0.03, stay=0.8, spread=0.5)
    return p, np.linspace(0, 3, 20) ** 2, (2.0, 0.6, 0.1)
