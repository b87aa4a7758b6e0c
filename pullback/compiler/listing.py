"""A staged derivative as a module that runs on its own: the user's signature, and the text that the engine runs."""

import ast
import inspect
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..values.trees import layout_of, number_kind, part_of
from . import ir
from .ir import Block, CannotStage
from .linearization import NOT_A_NUMBER
from .printer import Printer, Style
from .simplify import pruned
from .staged_call import StagedCall


@dataclass(frozen=True)
class Form:
    is_forward: bool
    is_nested: bool  # a function that returns a function, rather than one that takes the seeds too
    canonicalize: bool | None


def _mathematics(block: Block) -> Block:
    """Without the side effects, and without the checks by which compiled code defers to closures."""
    return [
        replace(instr, blocks=tuple(map(_mathematics, instr.blocks))) if instr.blocks else instr
        for instr in block
        if instr.op not in (ir.EFFECT, ir.KEEP) and instr.params.get("reason") != NOT_A_NUMBER
    ]


def _description(name: str, value: Any) -> str:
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


def shapes_comment(arguments: dict[str, Any]) -> str:
    return "Holds for " + "; ".join(_description(name, value) for name, value in arguments.items()) + "."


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
        self.program = program = pruned(replace(call.program, body=_mathematics(call.program.body)))
        self.at = next(i for i, instr in enumerate(program.body) if instr.op is ir.RESUME)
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
            return f"SimpleNamespace({', '.join(f'{key}={part}' for key, part in zip(keys, parts))})"
        if kind == "mapping":
            return "{" + ", ".join(f"{key!r}: {part}" for key, part in zip(keys, parts)) + "}"
        return f"[{', '.join(parts)}]" if isinstance(value, list) else f"({', '.join(parts)}{',' * (len(parts) == 1)})"

    def _inputs(self) -> tuple[list[str], list[str]]:
        """Lines that take the arguments apart, and lines that give the data from elsewhere its present value."""
        outside, printer, unpacking, data = self.call.outside, self.printer, [], []
        read = {var for instr in ir.walk(self.program.body) for var in instr.reads()} | set(
            ir.vars_in(tuple(self.program.outputs))
        )
        for var, expression in zip(self.call.program.inputs, self.call.inputs):
            path = outside.path_of(expression)
            root = next((root for root in self.roots if root in path), None)
            if root == path:
                printer.names[var] = self.roots[path]
            elif var in read and root is not None:
                unpacking.append(f"{printer.name(var)} = {path.replace(root, self.roots[root])}")
            elif var in read:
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
                    step = f".{key}" if layout[0] == "object" else f"[{at if layout[0] == 'record' else key!r}]"
                    unpack(part_of(value, layout[0], key), path + step)

        for value, hint in zip(like, hints):
            if number_kind(value):
                seed = next(seeds)
                seed.name = hint or seed.name
                names.append(self.printer.name(seed))
            else:
                names.append(self.printer.fresh(hint or self.printer.style.prefix + "result"))
                unpack(value, names[-1])
        return names, lines

    def text(self, tangents: Any, slots: list[str]) -> tuple[str, str]:
        """The preamble and the function. `tangents` has the structure of the differentiated arguments."""
        call, printer, program, form = self.call, self.printer, self.program, self.form
        unpacking, data = self._inputs()
        like, hints = (tangents, [f"g_{slot}" for slot in slots]) if form.is_forward else ([call.result], [""])
        seeds, seed_lines = self._seeds(like, hints)
        count = len(program.outputs) - program.deferred

        def returned(value: Any, atoms: list[Any]) -> str:
            return self._expression(value, (printer.atom(atom).code for atom in atoms))

        first, later = program.body[: self.at], program.body[self.at + 1 :]
        if form.is_nested:
            inner = "differential" if form.is_forward else "pullback"
            printer.suite(f"def {program.name}_with_{inner}({', '.join(self.parameters)}):", first, unpacking)
            value = returned(call.result, program.outputs[:count])
            printer.lines.append("")
            printer.indent = 1
            printer.suite(f"def {inner}({', '.join(seeds)}):", later, seed_lines)
            printer.line(f"    return {_bare(returned(call.later, program.outputs[count:]))}\n")
            printer.line(f"return {value}, {inner}")
        else:
            name, parameters = f"a_{program.name}", [*self.parameters, *seeds]
            if form.is_forward:
                paired = dict(zip(slots, seeds))
                name, parameters = (
                    f"g_{program.name}",
                    [
                        x
                        for p, q in zip(self.parameters, self.arguments)
                        for x in ([paired[q], p] if q in paired else [p])
                    ],
                )
            printer.suite(f"def {name}({', '.join(parameters)}):", first + later, unpacking + seed_lines)
            derivative = returned(call.later, program.outputs[count:])
            derivative = _bare(derivative) if not form.is_forward and len(slots) > 1 else derivative
            printer.line(f"    return {derivative}, {returned(call.result, program.outputs[:count])}")
        if printer.speller.objects:
            raise CannotStage(
                f"{', '.join(printer.speller.objects)} cannot be written out as source that stands alone."
            )
        return printer.preamble() + "".join(f"{line}\n" for line in data) + "\n\n" * bool(data), "\n".join(
            printer.lines
        ) + "\n"


def _bare(text: str) -> str:
    """A tuple without its parentheses."""
    tree = ast.parse(text, mode="eval").body
    return text[1:-1] if isinstance(tree, ast.Tuple) and len(tree.elts) > 1 else text
