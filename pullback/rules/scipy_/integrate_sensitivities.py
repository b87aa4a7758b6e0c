"""The solution of a differential equation together with its sensitivities, under one error control."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..callbacks import Callback, Expansion, advanced, callback, expanded, require_no_moving_jump, values_of
from ..op import Array, Rule, dtype_of, operand, refuse, shape_of
from .library import integrate, sparse

LOOSEST, TIGHTEST = 1e-7, 1e-13  # the relative tolerance of the sensitivities
LARGEST_DENSE = 600  # LSODA takes only a dense Jacobian


@dataclass(frozen=True)
class Accuracy:
    """What the user asked of the solver."""

    method: Any
    rtol: Array
    atol: Array
    max_step: float


class Trajectory:
    """`y(t)`, differentiable in `t`, in the initial condition and in all that `rhs` reads."""

    def __init__(self, rhs: Callback, t0: Array, y0: Array, end: float, accuracy: Accuracy) -> None:
        self.accuracy, self.is_complex = accuracy, dtype_of(y0).kind == "c"
        if self.is_complex:
            whole, y0 = rhs.function, _split(y0)
            rhs = callback(lambda t, y: _split(np.reshape(operand(whole(t, _merged(y))), -1) + 0j), y0)
        self.rhs, self.size, self.span = rhs, y0.size, (float(values_of(t0)), end)
        self.start = self.span[0], values_of(y0)
        self.first_slope = rhs.value(self.span[0], self.start[1].copy())
        self.path = self._solve(rhs, advanced(rhs, self._slope, t0, y0, self.span[0] - t0))

    def _slope(self, t: Array, y: Array) -> Array:
        return np.reshape(operand(self.rhs.function(t, y.copy())), -1)

    def _solve(self, rhs: Callback, y0: Array) -> Rule:
        """Each trace in turn, from the innermost, adds its sensitivities to the state. SciPy solves what is left."""

        def solve(expansion: Expansion | None) -> Rule:
            if expansion is None:
                self.steps = self._integrate(rhs, values_of(y0))
                return self.steps  # type: ignore[no-any-return]
            n, k = y0.size, expansion.displacement.size

            def augmented_rhs(t: float, z: Array) -> Array:
                value, slopes = expansion.along(t, state=z[:n], slopes=z[n:].reshape(k, n).T)
                if shape_of(value) != (n,):
                    value, slopes = np.broadcast_to(np.reshape(value, -1), n), np.broadcast_to(slopes, (n, k))
                return _stacked(value, slopes)

            z0, augmented = _stacked(*expansion.of(y0)), callback(augmented_rhs, y0, expansion.displacement)
            if (
                np.isfinite(self.first_slope).all()
                and not np.isfinite(augmented.value(self.span[0], values_of(z0))).all()
            ):
                raise _failure("they are infinite at the start")
            path = self._solve(augmented, z0)

            def at(times: Array) -> Array:
                z = path(times)
                return z[:n] + np.reshape(expansion.displacement @ z[n:].reshape(k, -1), z[:n].shape)

            return at

        path = expanded(rhs, solve, y0)
        if rhs.has_decided:
            require_no_moving_jump(
                lambda t: rhs.decisions(t, state=self.steps(t)[: y0.size]),
                self.steps.ts,
                "Integrate piece by piece, ending each piece at the jump with t_span or a terminal event.",
            )
        return path

    def _integrate(self, rhs: Callback, z0: Array) -> Any:
        asked, copies = self.accuracy, z0.size // self.size
        rtol = float(np.clip(np.min(asked.rtol), TIGHTEST, LOOSEST))
        atol = np.resize(np.maximum(np.asarray(asked.atol) * rtol / max(np.min(asked.rtol), rtol), 1e-20), z0.size)
        method = _name_of_method(asked.method)
        method = "RK45" if method == "RK23" else "BDF" if method == "LSODA" and z0.size > LARGEST_DENSE else method

        def jacobian(t: float, z: Array) -> Any:
            """The diagonal blocks, which are all that Newton's iteration needs."""
            block = np.nan_to_num(self.rhs.state_slopes(t, state=z[: self.size]), posinf=0, neginf=0)
            blocks = sparse.block_diag([np.broadcast_to(block, (self.size, self.size))] * copies, format="csc")
            return blocks.toarray() if method == "LSODA" else blocks

        stiff = {"jac": jacobian} if method in ("Radau", "BDF", "LSODA") else {}
        solution = integrate.solve_ivp(
            rhs.value, self.span, z0, method, dense_output=True, rtol=rtol, atol=atol, max_step=asked.max_step, **stiff
        )
        if not solution.success or not np.isfinite(solution.y[:, -1]).all():
            raise _failure(f"the solver stopped at t = {solution.t[-1]:.6g}")
        return solution.sol

    def __call__(self, times: Array) -> Array:
        """The states, with time as the last axis."""
        fixed = np.asarray(values_of(times := operand(times)), float)
        if not fixed.size:
            return np.zeros((self.size // (1 + self.is_complex), 0))
        states = self.path(fixed)
        if self.rhs.depth(times):
            if not np.array_equal(self.rhs.value(self.span[0], self.start[1].copy()), self.first_slope):
                raise refuse(
                    "The differential equation has changed since it was solved, so its slope in time is unknown.",
                    "Pass what changes through args=, or evaluate the solution before changing it.",
                )
            pairs = zip(states.T, times - fixed, fixed) if shape_of(times) else [(states, times - fixed, fixed[()])]
            moved = [advanced(self.rhs, self._slope, t, y, step) for y, step, t in pairs]
            states = np.stack(moved, axis=1) if shape_of(times) else moved[0]
        return _merged(states) if self.is_complex else states


def _name_of_method(method: Any) -> str:
    """A solver class of the user's own may not take these options, so the one that it derives from takes its place."""
    names = [kind.__name__ for kind in method.__mro__] if isinstance(method, type) else [method]
    return next((name for name in names if name in ("RK23", "RK45", "DOP853", "Radau", "BDF", "LSODA")), "LSODA")


def _stacked(value: Array, slopes: Array) -> Array:
    return np.concatenate([value, np.reshape(slopes.T, -1)], dtype=float)


def _split(y: Array) -> Array:
    return np.concatenate([y.real, y.imag])


def _merged(y: Array) -> Array:
    return y[: len(y) // 2] + 1j * y[len(y) // 2 :]


def _failure(reason: str) -> Exception:
    return refuse(
        f"The sensitivities of this differential equation could not be integrated: {reason}.",
        "Keep the solution away from points where the right-hand side has an infinite slope.",
    )
