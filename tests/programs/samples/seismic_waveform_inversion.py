"""Waveform misfit of an acoustic wave stepped through three rotating buffers."""

import numpy as np


def ricker(t, frequency):
    a = (np.pi * frequency * (t - 1 / frequency)) ** 2
    return (1 - 2 * a) * np.exp(-a)


def laplacian(u, out):
    out.fill(0)
    inner = out[1:-1, 1:-1]
    np.add(u[2:, 1:-1], u[:-2, 1:-1], out=inner)
    inner += u[1:-1, 2:] + u[1:-1, :-2]
    inner -= 4 * u[1:-1, 1:-1]
    return out


def shoot(speed, frequency, source, steps=45, dt=2e-3, dx=10.0, margin=3):
    c = np.pad(speed.repeat(2, axis=0).repeat(2, axis=1), margin, mode="edge")
    courant = (c * dt / dx) ** 2
    assert courant.max() < 0.5, f"unstable: {courant.max():.2f}"
    sponge = np.outer(*(np.minimum(1, 0.85 + 0.05 * np.minimum(np.arange(n), np.arange(n)[::-1])) for n in c.shape))
    before, now, after = np.zeros((3, *c.shape))
    work, traces = np.empty_like(c), []
    for kick in ricker(dt * np.arange(steps), frequency):
        after[...] = 2 * now - before + courant * laplacian(now, work)
        after[source] += kick
        for field in (now, after):
            field *= sponge
        traces.append(after[margin, margin:-margin:2].copy())
        before, now, after = now, after, before
    return np.array(traces).T


def objective(p, sources, recorded):
    speed, frequency = p
    misfit = 0.0
    for source, seen in zip(sources, recorded):
        traces = shoot(speed, frequency, source)
        traces /= np.sqrt(np.einsum("rt,rt", traces, traces))
        misfit += 1 - np.tensordot(traces, seen) / np.linalg.norm(seen)
    return misfit + 1e-6 * sum(np.abs(slope).mean() for slope in np.gradient(speed))


def inputs(rng):
    layers, sources = np.linspace(1800, 2600, 5)[:, None] * np.ones(6), [(8, 5), (9, 12)]
    return [layers + rng.normal(0, 120, (5, 6)), 28.0], sources, [shoot(layers, 30.0, s) for s in sources]
