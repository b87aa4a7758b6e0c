"""Log-likelihood of DNA sequences on a tree, by Felsenstein's pruning under the HKY model."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.linalg import expm
from scipy.special import softmax

BASES = "ACGT"


class Parameters(NamedTuple):
    lengths: dict
    kappa: float
    logits: np.ndarray
    invariant: float


def rate_matrix(kappa, pi):
    Q = np.empty((4, 4))
    for (i, a), (j, b) in itertools.product(enumerate(BASES), repeat=2):
        Q[i, j] = pi[j] * (kappa if {a, b} in ({"A", "G"}, {"C", "T"}) else 1)
    np.fill_diagonal(Q, 0)
    Q[np.diag_indices_from(Q)] = -Q.sum(1)
    Q /= -pi @ Q.diagonal()
    return Q


def objective(p, tree, sequences):
    pi = softmax(p.logits)
    Q, log_scale = rate_matrix(p.kappa, pi), 0

    def partials(node):
        nonlocal log_scale
        match node:
            case str(name):
                return name, np.eye(4)[[BASES.index(base) for base in sequences[name]]]
            case (name, *children):
                L = np.prod([below @ expm(Q * p.lengths[child]).T for child, below in map(partials, children)], axis=0)
                biggest = L.max(axis=1, keepdims=True)
                log_scale += np.log(biggest).ravel()
                return name, L / biggest

    variable = partials(tree)[1] @ pi * np.exp(log_scale)
    constant = [pi[BASES.find(site[0])] if len(set(site)) == 1 else 0 for site in zip(*sequences.values())]
    return -np.log((1 - p.invariant) * variable + p.invariant * np.asarray(constant)).sum()


def inputs(rng):
    tree = ("root", ("apes", "human", "chimp"), ("rodents", "mouse", "rat"), "cow")
    ancestor, species = rng.choice(list(BASES), 50), ["human", "chimp", "mouse", "rat", "cow"]
    sequences = {s: "".join(np.where(rng.random(50) < 0.2, rng.choice(list(BASES), 50), ancestor)) for s in species}
    lengths = {name: rng.uniform(0.05, 0.3) for name in [*species, "apes", "rodents"]}
    return Parameters(lengths, 2.5, rng.normal(0, 0.2, 4), 0.15), tree, sequences
