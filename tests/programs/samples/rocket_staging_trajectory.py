"""Burnout energy of a two-stage rocket with a tabulated drag curve and a standard atmosphere."""

import bisect
import enum
import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import PchipInterpolator

CD = PchipInterpolator([0, 0.8, 1.1, 2, 5, 30], [0.3, 0.32, 0.6, 0.42, 0.25, 0.2])
LAYERS, SCALE = [0, 11e3, 25e3, 50e3], [8400.0, 6400.0, 6900.0, 7500.0]


class Phase(enum.Enum):
    BOOST = 1
    COAST = 2


@dataclass(frozen=True)
class Stage:
    dry: float
    fuel: float
    thrust: float
    isp: float = 290.0


def density(h):
    k = max(bisect.bisect(LAYERS, h) - 1, 0)
    below = sum((LAYERS[i + 1] - LAYERS[i]) / SCALE[i] for i in range(k))
    return 1.225 * math.exp(-below - (h - LAYERS[k]) / SCALE[k])


def objective(p, n=25):
    stages = [p["first"], replace(p["second"], dry=p["second"].dry + 50)]
    pos, vel = np.zeros(2), 30 * np.array([math.sin(p["kick"]), math.cos(p["kick"])])
    q_max = -math.inf
    while stages:
        stage, mass = stages[0], sum(s.dry + s.fuel for s in stages)
        flow = stage.thrust / (9.81 * stage.isp)
        for phase, duration in [(Phase.BOOST, stage.fuel / flow), (Phase.COAST, 5.0)]:
            dt = duration / n
            for _ in range(n):
                speed = math.hypot(*vel)
                q = 0.5 * density(pos[1]) * speed**2
                force = (stage.thrust if phase is Phase.BOOST else 0) - 0.5 * q * float(CD(speed / 320))
                vel += dt * (force / mass * vel / speed - (0, 9.81))
                pos += dt * vel
                mass -= flow * dt * (phase == Phase.BOOST)
                q_max = max(q_max, q)
        del stages[0]
    return -(vel @ vel / 2 + 9.81 * pos[1]) / 1e6 + q_max / 1e5


def inputs(rng):
    return ({"first": Stage(600.0, 4000.0, 1.3e5), "second": Stage(150.0, 900.0, 2.5e4, 320.0), "kick": 0.03},)
