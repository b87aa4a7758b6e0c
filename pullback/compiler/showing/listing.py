"""A staged derivative as a module that runs on its own: the user's signature, and the text that the engine runs."""

import ast
import inspect
import keyword
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from ...rules import shaping
from ...values.tangents import result_structure
from ...values.trees import layout_of, number_kind, part_of, tangent_from
from .. import ir
from ..calling.staged_call import StagedCall
from ..ir import Atom, CannotStage, Var
from ..printer import Printer, Style


@dataclass(frozen=True)
class Form:
    is_forward: bool
    is_nested: bool  # a function that returns a function, rather than one that takes the seeds too
    canonicalize: bool | None


def _is_name(key: Any) -> bool:
    return isinstance(key, str) and key.isidentifier() and not keyword.iskeyword(key)


def _description(name: str, value: Any) -> str:
    if value is int:
        return f"an integer {name}"
    if isinstance(value, np.ndarray):
        return f"{name} of shape {value.shape}"
    if number_kind(value) in ("f", "c"):
        return f"a scalar {name}"
    if layout := layout_of(value):
        kind, keys = layout
        parts = [
            _description(f"{name}.{k}" if kind in ("object", "record") else f"{name}[{k!r}]", part_of(value, kind, k))
            for k in keys[:12]
        ]
        return ", ".join(parts) + ", and so on" * (len(keys) > 12)
    return f"{name} = {value!r}" if isinstance(value, int | str | np.integer | None) else f"this {name}"


def described(arguments: dict[str, Any]) -> str:
    """On one line, whatever the names hold."""
    text = "; ".join(_description(name, value) for name, value in arguments.items())
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def named_arguments(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        parameters = []  # type: ignore[assignment]
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return {names[i] if i < len(names) else f"argument_{i}": arg for i, arg in enumerate(args)} | kwargs


class Listing:
    def __init__(self, call: StagedCall, arguments: dict[str, Any], positional: int, form: Form) -> None:
        self.call, self.form, self.arguments = call, form, arguments
        self.program = program = call.program
        self.at = ir.resume_at(program.body)
        prefix = "d_" if form.is_nested else "a_"
        self.printer = Printer(program, Style(form.canonicalize, prefix, is_standalone=True), is_nested=form.is_nested)
        self.parameters = [self.printer.fresh(name, is_parameter=True) for name in arguments]
        roots = [f"args[{i}]" if i < positional else f"kwargs[{name!r}]" for i, name in enumerate(arguments)]
        self.roots = dict(zip(roots, self.parameters))

    def _expression(self, value: Any, leaves: Iterator[str]) -> str:
        if number_kind(value):
            return next(leaves)
        if not (layout := layout_of(value)):
            return self.printer.speller.literal(value)
        kind, keys = layout
        parts = [self._expression(part_of(value, kind, key), leaves) for key in keys]
        if kind == "object":
            self.printer.speller.imports.add("from types import SimpleNamespace")
            fields = (f"{key}={part}" if _is_name(key) else f"**{{{key!r}: {part}}}" for key, part in zip(keys, parts))
            return f"SimpleNamespace({', '.join(fields)})"
        if kind == "mapping":
            return (
                "{" + ", ".join(f"{self.printer.speller.literal(key)}: {part}" for key, part in zip(keys, parts)) + "}"
            )
        return f"[{', '.join(parts)}]" if isinstance(value, list) else f"({', '.join(parts)}{',' * (len(parts) == 1)})"

    def _with_keys(self, path: str) -> str:
        """A path with the keys themselves in place of the guard's names for them."""
        space, literal = self.call.outside.space, self.printer.speller.literal
        return re.sub(r"\[(\w+)\]", lambda key: f"[{literal(space[key[1]])}]" if key[1] in space else key[0], path)

    def _inputs(self) -> tuple[list[str], list[str]]:
        """Lines that take the arguments apart, and lines that give the data from elsewhere its present value."""
        outside, printer, unpacking, data = self.call.outside, self.printer, [], []
        read = self.program.reads()
        for var, expression in zip(self.call.program.inputs, self.call.inputs):
            path = outside.path_of(expression)
            if var.name in outside.space:  # a dict's key that is not a string
                var.name = "entry"
            root = next((root for root in self.roots if re.match(rf"([\w.]+\()*{re.escape(root)}", path)), None)
            if root == path:
                printer.names[var] = self.roots[path]
            elif var in read and root is not None:
                unpacking.append(f"{printer.name(var)} = {self._with_keys(path.replace(root, self.roots[root], 1))}")
            elif var in read:
                var.name = var.name or "data"
                data.append(f"{printer.name(var)} = {printer.speller.literal(outside.trace.examples.inputs[var])}")
        return unpacking, data

    def _seeds(self, like: Any, hints: list[str]) -> tuple[list[str], list[str]]:
        """The parameters that bring the seeds for each of `like`, and lines that take them apart."""
        seeds, names, lines = iter(self.program.body[self.at].outs), [], []

        def unpack(value: Any, path: str) -> None:
            if number_kind(value):
                lines.append(f"{self.printer.name(next(seeds))} = {path}")
            elif layout := layout_of(value):
                for at, key in enumerate(layout[1]):
                    if layout[0] == "object":
                        inner = f"{path}.{key}" if _is_name(key) else f"getattr({path}, {key!r})"
                    else:
                        inner = f"{path}[{self.printer.speller.literal(at if layout[0] == 'record' else key)}]"
                    unpack(part_of(value, layout[0], key), inner)

        for value, hint in zip(like, hints):
            if number_kind(value):
                seed = next(seeds)
                seed.name = hint or seed.name
                names.append(self.printer.name(seed))
            else:
                names.append(self.printer.fresh(hint or self.printer.style.prefix + "result"))
                unpack(value, names[-1])
        return names, lines

    def _owners(self, var: Var, seen: set[Var]) -> set[Var | None]:
        """The arrays, made after the seeds arrive, whose memory `var` may share. None stands for any other."""
        instr, later = var.instr, self.program.body[self.at + 1 :]
        if instr is None or var in seen:
            return set() if var in seen else {None}
        seen.add(var)
        if instr.op is shaping.broadcast and ir.type_of(instr.args[0]).shape or ir.is_impure(instr):
            return {None}
        if instr.op.view and instr.op is not shaping.broadcast or instr.op in (ir.LOAD, ir.ALIAS):
            return self._owners(instr.args[0], seen) if ir.type_of(instr.args[0]).shape else {var}
        if instr.op is ir.POP or not any(var in part.outs for part in ir.walk(later)):
            return {None}
        if instr.op is ir.CELL and var not in self.printer.in_place:
            stored = [part.args[1] for part in ir.walk(later) if part.op is ir.STORE and part.args[0] is var]
            return {var}.union(*(self._owners(value, seen) for value in stored))
        return {var}

    def _derivative(self) -> str:
        """The returned derivative. Its arrays share memory with no seed, argument or other part of it."""
        printer, shared = self.printer, set[Var | None]([None])

        def own(atom: Atom) -> str:
            code = printer.atom(atom).code
            if not ir.type_of(atom).shape or printer._is_fresh(atom):
                return code
            is_alone = shared.isdisjoint(owners := self._owners(atom, set()))
            shared.update(owners)
            return code if is_alone else f"np.copy({code})"

        outputs = self.program.outputs
        return self._expression(self.call.later, map(own, outputs[len(outputs) - self.program.deferred :]))

    def text(self, tangents: Any, slots: list[str]) -> tuple[str, str]:
        """The preamble and the function. `tangents` has the structure of the differentiated arguments."""
        call, printer, program, form = self.call, self.printer, self.program, self.form
        unpacking, data = self._inputs()
        like, hints = [tangent_from(result_structure(call.result, None), repeat(0.0))], [""]
        if form.is_forward:  # an integer or a string has no tangent
            moving = [(part, slot) for part, slot in zip(tangents, slots) if part is not None]
            like, slots = [part for part, _ in moving], [slot for _, slot in moving]
            hints = [f"g_{slot}" for slot in slots]
        seeds, seed_lines = self._seeds(like, hints)
        count = len(program.outputs) - program.deferred

        def returned() -> str:
            return self._expression(call.result, (printer.atom(atom).code for atom in program.outputs[:count]))

        first, later = program.body[: self.at], program.body[self.at + 1 :]
        if form.is_nested:
            inner = "differential" if form.is_forward else "pullback"
            printer.suite(f"def {program.name}_with_{inner}({', '.join(self.parameters)}):", first, unpacking)
            value = returned()
            printer.lines.append("")
            printer.indent = 1
            printer.suite(f"def {inner}({', '.join(seeds)}):", later, seed_lines)
            printer.line(f"    return {_bare(self._derivative())}\n")
            printer.line(f"return {value}, {inner}")
        else:
            name, parameters = f"a_{program.name}", [*self.parameters, *seeds]
            if form.is_forward:
                paired = dict(zip(slots, seeds))
                name, parameters = f"g_{program.name}", []
                for parameter, argument in zip(self.parameters, self.arguments):
                    parameters += [paired[argument], parameter] if argument in paired else [parameter]
            printer.suite(f"def {name}({', '.join(parameters)}):", first + later, unpacking + seed_lines)
            derivative = self._derivative()
            derivative = _bare(derivative) if not form.is_forward and len(slots) > 1 else derivative
            printer.line(f"    return {derivative}, {returned()}")
        if things := printer.speller.objects:
            raise CannotStage(f"{', '.join(things)} cannot be written out as source that stands alone.")
        preamble = printer.preamble() + "".join(f"{line}\n" for line in data) + "\n\n" * bool(data)
        return preamble, "".join(f"{line}\n" for line in printer.lines)


def _bare(text: str) -> str:
    """A tuple without its parentheses."""
    tree = ast.parse(text, mode="eval").body
    return text[1:-1] if isinstance(tree, ast.Tuple) and len(tree.elts) > 1 else text
