"""The trace under which operations become IR."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import name_of
from ..rules import shaping
from ..rules.arithmetic import OPERATORS
from ..rules.indexing import getitem, scatter
from ..rules.op import NUMBERS, Array, Op, Rule, Trace, Tracer, Wrapper, operand, untraced
from ..rules.reductions import as_dtype
from ..values.trees import NUMERIC, mapped, structure_of, with_leaves
from . import ir
from .arrays import Arrays
from .builder import Builder, value_of
from .calls import Call, Hole, RandomGenerator
from .examples import Examples
from .integers import is_integer
from .ir import Atom, CannotStage, Type, Var, type_of
from .layouts import layout_after, layout_of
from .mixed_types import MixedTypes
from .staged import Staged, StagedArray, StagedScalar

ASSUMED = "a value that the compiled code assumed has changed"
MAX_INSTRUCTIONS = 60_000
MAX_ASSUMPTIONS = 64
COUNTING = Op("arange", np.arange, "discrete")


def _is_counted(var: Var) -> bool:
    """Whether it is an integer, or follows from integers as the length that `np.arange` works out does."""
    if var.dtype.kind in "biu":
        return True
    if var.shape or var.instr is None:
        return False
    is_arithmetic = var.instr.op.form == "elementwise" or var.instr.op is shaping.convert
    return is_arithmetic and all(map(_is_counted, var.instr.reads()))


class Staging(Trace):
    def __init__(self) -> None:
        super().__init__()
        self.builder = Builder()
        self.arrays = Arrays(self)
        self.mixed = MixedTypes(self)
        self.examples = Examples(self.builder)
        self.call: Callable[..., Any] = lambda function, args, kwargs: function(*args, **kwargs)
        self.as_result: Callable[[Any], Any] = lambda part: part  # a part of what a function returns
        self.draw: Any = None  # (generator, method's name, args, kwargs) -> a draw at run time
        self.linearize: Any = None  # how an operator that is called inside the staged code gets its Linearization
        self.make_runner: Any = None  # how a solver's callback is compiled
        self.loops: list[tuple[int, Any]] = []  # the depth and the region of each loop that is being staged
        self.last_region: Any = None
        self.blame_for: dict[int, Any] = {}
        self.assumptions = 0
        self.fits_at_run_time = False  # whether broadcasting is undone by a helper that looks at the shapes

    def wrap(self, atom: Atom) -> Array:
        if type(atom) is not Var:
            return atom
        return StagedArray(atom, self) if atom.shape else StagedScalar(atom, self)

    def wrap_all(self, tree: Any) -> Any:
        return ir.map_vars(self.wrap, tree)

    def atom(self, value: Array, strong: bool = False) -> Atom:
        if type(value) not in NUMBERS:
            value = operand(value)
            if isinstance(value, Staged):
                value = value._read()
            elif isinstance(value, Tracer) or value.dtype.kind not in NUMERIC:
                raise CannotStage("A value that is not numeric, or is traced by the closures engine, is computed with.")
            else:
                value = self.builder.constant(value)
        return self.builder.coerce(value, type_of(value)._replace(weak=False)) if strong else value

    def _param(self, param: Any) -> Any:
        if isinstance(param, Staged):
            return self.assume(param) if param.shape else self.atom(param)
        return tuple(map(self._param, param)) if type(param) in (tuple, list) else param

    def apply(self, op: Op, args: tuple[Array, ...], params: Mapping[str, Any]) -> Array:
        builder = self.builder
        if builder.count > MAX_INSTRUCTIONS:
            raise CannotStage(f"The program has more than {MAX_INSTRUCTIONS:,} operations once its loops are unrolled.")
        if op is getitem:
            return self.arrays.index(args[0], params["index"])
        if op is scatter:
            total = StagedArray(self.atom(np.zeros_like(self.hold(args[0]), shape=params["shape"])), self)
            self.store(total, params["index"], args[0], accumulate=True)
            return StagedArray(self.atom(total), self)  # a value: a loop would load a cell, and tape it, in every turn
        settings = {name: self._param(param) for name, param in params.items()}
        if not builder.typer.knows(op, settings):
            results = self.opaque(op, [*map(self.atom, args)], settings)
            if op.view and type(args[0]) is StagedArray:
                self.arrays.entangled(results, [args[0]._root()], None)
            return results
        if "shape" in settings:
            settings["shape"] = tuple(map(builder.extent, settings["shape"]))
            for n in settings["shape"]:
                builder.check(builder.emit(OPERATORS["ge"], (n, 0)), "an extent is negative")
        if op.view:
            return self.arrays.rearranged(args[0], op, settings)
        atom = builder.emit(op, atoms := [*map(self.atom, args)], settings)
        if self.mixed:
            self.mixed.follow_numpy(op, atoms, settings, atom)
        if op is shaping.convert and isinstance(args[0], np.ndarray) or type_of(atom).shape:
            result = StagedArray(atom, self)
            result._layout = layout_after(
                op, [(x, getattr(arg, "_layout", None)) for x, arg in zip(atoms, args)], settings
            )
            return result
        if self.mixed.mixtures and op.spells is not None:
            self.mixed.follow(op, atoms, atom)
        return self.wrap(atom)

    def opaque(self, op: Op, args: Sequence[Atom], params: dict[str, Any]) -> Any:
        """An operation with no rule for its type: the type is that of an example, and is checked where it may vary."""
        if op.form != "closure" and (folded := self.builder.fold(op, tuple(args), params)) is not None:
            parts = [
                self.wrap(self.builder.constant(part)) for part in (folded if isinstance(folded, tuple) else [folded])
            ]
            return tuple(parts) if isinstance(folded, tuple) else parts[0]
        if "like" in params:  # the results have the types of these
            kinds = [Type(shape, dtype) for shape, dtype in params["like"]]
            return tuple(map(self.wrap, self.builder.emit_opaque(op, args, {"unpacks": True}, kinds)))
        extents = [n for arg in args for n in type_of(arg).shape if type(n) is Var] + ir.vars_in(tuple(params.values()))
        extents += [arg for arg in args if type(arg) is Var and type_of(arg) == ir.PYTHON_INT]
        with np.errstate(all="ignore"), untraced():
            example, symbolic = self.examples.result_of(op, tuple(args), params, tuple(extents))
        kinds = [
            self._type_of_example(part, symbolic) for part in (example if isinstance(example, tuple) else [example])
        ]
        outs = self.builder.emit_opaque(
            op, args, {**params, "unpacks": True} if isinstance(example, tuple) else params, kinds
        )
        if op.form == "closure" or not extents:  # otherwise the example may be made up
            self.examples.note(outs, example if isinstance(example, tuple) else [example])
        for out in outs:
            if out.shape and (extents or op.form in ("discrete", "closure") or type(op.evaluate) is Call):
                (fits,) = self.builder.emit_opaque(ir.EXTENT_IS, (out,), {"shape": out.shape}, [Type((), ir.BOOL)])
                self.builder.check(fits, ASSUMED)
        return tuple(map(self.wrap, outs)) if isinstance(example, tuple) else self.wrap(outs[0])

    @staticmethod
    def _type_of_example(example: Any, symbolic: dict[int, Var]) -> Type:
        if type(example) in NUMBERS:
            return type_of(example)
        if type(example) is np.ndarray and example.dtype.kind in NUMERIC:
            return Type(tuple(symbolic.get(n, n) for n in example.shape), example.dtype)
        if isinstance(example, np.ndarray) and example.dtype.kind in NUMERIC:
            raise CannotStage(f"A {type(example).__name__} is computed from values that are known only at run time.")
        return ir.PYTHON_OBJECT

    def nonzero(self, mask: Atom) -> list[Atom]:
        builder = self.builder
        if mask.const is not None:
            return [*map(builder.constant, np.nonzero(mask.const))]
        kinds = [ir.PYTHON_INT] + [Type((0,), ir.INT)] * len(mask.shape)
        count, *places = builder.emit_opaque(ir.NONZERO, (mask,), {}, kinds)
        count.bounds, count.name = (0, None), "count"
        for place in places:
            place.shape = (count,)
        return [*places]

    def apply_discrete(self, function: Rule, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
        if function in (np.diag_indices_from, np.tril_indices_from, np.triu_indices_from):  # these read only a shape
            return function(np.empty(args[0].shape), *args[1:], **kwargs)
        if function is np.nonzero and not kwargs:
            return tuple(map(self.wrap, self.nonzero(self.atom(operand(args[0]).astype(bool)))))
        if function is np.arange and all(is_integer(self.atom(arg)) for arg in args) and type(args[2]) is int:
            return as_dtype(args[0] + args[2] * self._counting(*args), kwargs["dtype"])
        return self.call_at_run_time(function, args, kwargs, "discrete")

    def _counting(self, start: Array, stop: Array, step: int) -> Array:
        """0, 1, 2, ... with the length of a range, which is known only at run time."""
        builder = self.builder
        count = builder.clamp(self.atom((stop - start + step - (1 if step > 0 else -1)) // step), 0)
        return self.wrap(builder.emit_opaque(COUNTING, (count,), {}, [Type((count,), ir.INT)])[0])

    def call_at_run_time(self, function: Rule, args: tuple[Any, ...], kwargs: Mapping[str, Any], form: Any) -> Any:
        """A library function that has no rule, as one operation on the numbers and arrays in its arguments."""
        if isinstance(rng := getattr(function, "__self__", None), RandomGenerator):
            return self.draw(rng, function.__name__, args, kwargs)
        leaves: list[Atom] = []

        def template(value: Any) -> Any:
            if not isinstance(value, Staged | np.ndarray | Wrapper):
                return value
            leaves.append(self.atom(value))
            return Hole(len(leaves) - 1)

        call = Call(function, *mapped(template, (args, dict(kwargs))))
        op = Op("draw", call, form, role="draw") if form == "closure" else Op(name_of(function), call, form)
        results = self.opaque(op, leaves, {})
        structure = structure_of(call.example, NUMERIC)
        if not structure.leaf_count:
            if all(getattr(leaf, "const", leaf) is not None for leaf in leaves) or isinstance(call.example, np.dtype):
                return call.example
            raise CannotStage(f"{name_of(function)} gives a result that is not numeric.")
        return with_leaves(structure, call.example, iter(results if isinstance(results, tuple) else [results]))

    def hold(self, array: Array) -> Array:
        if type(array) is StagedArray:
            return array
        held = StagedArray(self.atom(array, strong=True), self)
        held._layout = layout_of(array) if type(array) is np.ndarray and array.flags.f_contiguous else None
        return held

    def store(self, target: Array, index: Any, value: Array, accumulate: bool) -> None:
        self.arrays.store(target, index, value, accumulate)

    def reach(self, function: Rule) -> Rule:
        return lambda *args, **kwargs: self.call(function, args, kwargs)

    def assume(self, value: Array) -> Any:
        """The value in the call being compiled. The compiled code checks that it has that value still."""
        atom = self.atom(value)
        try:
            return value_of(atom)
        except LookupError:
            pass
        if region := self.varying_in(atom):
            raise CannotStage("Python needs a value that changes from one turn of this loop to the next.", region)
        if not _is_counted(atom):
            raise CannotStage("Code that cannot be compiled needs the value of a floating-point number.")
        self.assumptions += 1
        if self.assumptions > MAX_ASSUMPTIONS:
            raise CannotStage("The course of the program depends on the data in ways that cannot be compiled.")
        with untraced():
            example = self.examples.of(atom)
        self.builder.check(
            self.atom(np.all(self.wrap(atom) == example) if atom.shape else self.wrap(atom) == example), ASSUMED
        )
        return example

    def varying_in(self, atom: Atom) -> Any:
        """The innermost loop being staged in which `atom` can change."""
        depth, pending, seen = 0, ir.vars_in(atom), set()
        while pending and self.loops:
            if (var := pending.pop()) not in seen and var.depth > depth:
                seen.add(var)
                if var.instr is None or var.instr.op is ir.LOAD or ir.is_impure(var.instr):
                    depth = var.depth
                else:
                    pending += var.instr.reads()
        return next((region for level, region in reversed(self.loops) if level <= depth), None)
