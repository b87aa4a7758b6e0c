"""IR as Python and NumPy: the text that `pb.source` shows and the "source" engine runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..errors import Site
from ..rules import shaping
from . import ir
from .calls import PullbackCall
from .ir import Atom, Block, Fault, Instr, Program, Var, walk
from .naming import Namer
from .spelling import Speller, Text

LONGEST_INLINED = 70


def _is_view(instr: Instr) -> bool:
    return instr.op.view or instr.op is ir.ALIAS


class Style(NamedTuple):
    # True: an operation a statement; False: nest all that has no name; None: nest what is used once
    canonicalize: bool | None = None
    prefix: str = "d_"
    is_standalone: bool = False  # for reading, and for running without the library
    is_traceable: bool = False  # calls the operations themselves, so that their rules apply
    is_piecemeal: bool = False  # one of several blocks that run in turn: every value is kept, under a name of its own


class Printer(Namer):
    """With `is_nested`, what follows the RESUME will be an inner function."""

    def __init__(self, program: Program, style: Style, is_nested: bool = False) -> None:
        body, results = program.body, ir.vars_in(tuple(program.outputs))
        super().__init__(body, style.prefix, reuses=not style.is_piecemeal)
        self.style, self.nests = style, not style.canonicalize
        self.lives: dict[Var, int] = {}  # the last position at which a value, a view of it or its text is read
        self.lines: list[str] = []
        self.sites: list[Site | None] = []
        self.indent = 0
        self.site: Site | None = None
        self.speller = Speller(self.atom, self.fresh, style.is_traceable, style.is_standalone)
        self.results = set(results)
        self.uses = Counter(var for instr in walk(body) for var in self._mentions(instr)) + Counter(results)
        self.crossing: set[Var] = set()  # computed once, not at each call of the inner function
        if is_nested:
            at = ir.resume_at(body)
            read = replace(program, body=body[at:], outputs=results[len(results) - program.deferred :]).reads()
            self.crossing = read & {out for instr in body[:at] for out in instr.outs}
            self.results |= self.crossing
        self.is_all_double = all(out.dtype != np.float32 for instr in walk(body) for out in instr.outs)
        self.records = {instr.args[0]: instr.args[1:] for instr in walk(body) if instr.op is ir.PUSH}
        self.stored_in = {
            instr.args[1]: instr.args[0] for instr in walk(body) if instr.op is ir.STORE and type(instr.args[1]) is Var
        }
        self.in_place = {
            instr.args[0]
            for instr in walk(body)
            if instr.op in (ir.STORE, ir.ADD) and instr.args[0].shape and (instr.params["index"] or instr.op is ir.ADD)
        }

    @staticmethod
    def _mentions(instr: Instr) -> list[Var]:
        """A slice's ends may be written twice, so they count twice."""
        index = instr.params.get("index", ())
        return (
            instr.reads()
            + [var for item in index if type(item) is ir.Span for var in ir.vars_in(item)]
            + ([instr.args[0]] if instr.op is ir.NONZERO else [])
        )

    def atom(self, atom: Atom) -> Text:
        if type(atom) is Var:
            return self.inlined.get(atom) or Text(self.name(atom))
        code = self.speller.literal(atom)
        return Text(code, 13 if code[0] == "-" else 20)

    def line(self, code: str) -> None:
        self.lines.append("    " * self.indent + code)
        self.sites.append(self.site)

    def suite(self, header: str, block: Block, first: Sequence[str] = ()) -> None:
        self.line(header)
        self.indent += 1
        count = len(self.lines)
        for line in first:
            self.line(line)
        self.block(block)
        if len(self.lines) == count and not header.startswith("def "):
            self.line("pass")
        self.indent -= 1

    def _inner(self, header: str, block: Block, first: Sequence[str] = ()) -> None:
        """The body of a loop or a branch. Its names are free again after it, so that its reverse can use them."""
        count = len(self.local)
        self.suite(header, block, first)
        self._release(count)

    def block(self, block: Block) -> None:
        places: dict[Var, list[int]] = {}
        writes: dict[Var, list[int]] = {}
        for at, instr in enumerate(block):
            for var in {var for part in walk([instr]) for var in part.reads()}:
                places.setdefault(var, []).append(at)
            for cell in ir.written_cells(instr):
                writes.setdefault(cell, []).append(at)
        for at in reversed(range(len(block))):
            for out in block[at].outs:
                self.lives[out] = self._last_read(out, block, places.get(out, []))
        for at, instr in enumerate(block):
            self.site = instr.site
            if instr.op is ir.LOAD:
                last = self.lives[instr.outs[0]]
                end = last + bool(last < len(block) and block[last].blocks)
                is_overtaken = any(at < w < end for w in writes.get(instr.args[0], ()))
                if is_overtaken and self.style.is_standalone and last < len(block):
                    is_overtaken = (
                        self._reads_late(block[at + 1 : last + 1], instr.args[0], {*instr.outs}, False) is None
                    )
                self._load(instr, block, places, is_overtaken, last)
            else:
                self._statement(instr, block, places)

    def _reads_late(self, block: Block, cell: Var, texts: set[Var], is_written: bool) -> bool | None:
        """None if one of `texts` may be read after `cell` is written; otherwise whether it has been written."""
        for instr in block:
            if not texts.isdisjoint(instr.reads()):
                if is_written:
                    return None
                if not instr.blocks and instr.outs and (_is_view(instr) or self._may_inline(instr)):
                    texts.add(instr.outs[0])
            writes = cell in ir.written_cells(instr)
            on_entry = is_written or writes and instr.op is ir.LOOP
            if any(self._reads_late(inner, cell, texts, on_entry) is None for inner in instr.blocks):
                return None
            is_written = is_written or writes
        return is_written

    def _last_read(self, var: Var, block: Block, places: list[int]) -> int:
        last = len(block) if var in self.results else max(places, default=0)
        for at in places:
            user = block[at]
            if self._keeps(user, var):
                return len(block) + 1  # it is kept beyond this block
            if not user.blocks and user.outs and (_is_view(user) or self._may_inline(user)):
                last = max(last, self.lives[user.outs[0]])
        return last

    def _keeps(self, user: Instr, var: Var) -> bool:
        """Whether it holds on to `var`, or to a view that one of its blocks takes of that."""
        views = {var}
        for part in walk([user]):
            for read in views.intersection(part.reads()):
                if part.op in (ir.PUSH, ir.EFFECT) or self._aliases(part, read):
                    return True
                if _is_view(part):
                    views.update(out for out in part.outs if out.shape)
        return False

    def _aliases(self, instr: Instr, var: Var) -> bool:
        return instr.op is ir.STORE and instr.args[1] is var and bool(var.shape) and instr.args[0] not in self.in_place

    def _may_inline(self, instr: Instr) -> bool:
        if not self.nests or len(instr.outs) != 1 or instr.op in ir.ORDERED or ir.is_impure(instr):
            return False
        out = instr.outs[0]
        if instr.unpacks or self._is_fill(instr):
            return not instr.unpacks
        if out in self.crossing and self.style.canonicalize is None and not instr.op.view:
            return False
        is_nameless = not out.name or (out in self.stored_in and self.stored_in[out].name == out.name)
        is_light = self.style.canonicalize is False and not out.name or instr.op is shaping.permute and not out.name
        return (
            is_light
            or (out.affine is not None and len(out.affine) < 3 and not out.name)
            or (is_nameless and self.uses[out] == 1)
        )

    @staticmethod
    def _is_fill(instr: Instr) -> bool:
        return (
            instr.op is shaping.broadcast and type(instr.args[0]) is not Var and not ir.vars_in(instr.params["shape"])
        )

    def _load(self, instr: Instr, block: Block, places: dict[Var, list[int]], is_overtaken: bool, last: int) -> None:
        (cell,), (out,), index = instr.args, instr.outs, instr.params["index"]
        code = self.name(cell) + (f"[{self.speller.index(cell.shape, index)}]" if index else "")
        is_shared = out.shape and cell in self.in_place and not ir.has_arrays(index)
        if is_shared and (is_overtaken or last > len(block) or self.style.is_piecemeal):
            code += ".copy()"
        elif not self.style.is_piecemeal and not is_overtaken and not index and not self._must_cross(out, cell):
            self.inlined[out] = Text(code)
            return
        self._define(instr, Text(code), not is_overtaken and self._is_used_here(out, block, places))

    def _must_cross(self, out: Var, cell: Var) -> bool:
        return out in self.crossing and cell in self.rewritten

    def _is_used_here(self, var: Var, block: Block, places: dict[Var, list[int]]) -> bool:
        return not any(block[at].blocks and var not in block[at].args for at in places.get(var, ()))

    def _define(self, instr: Instr, text: Text, may_move: bool) -> None:
        longest = LONGEST_INLINED * (8 if self.style.canonicalize is False else 1)
        is_transpose = instr.op is shaping.permute and instr.args[0] not in self.inlined
        if (may_move or is_transpose or self._is_fill(instr)) and self._may_inline(instr) and len(text.code) <= longest:
            self.inlined[instr.outs[0]] = text
        elif fan_in := self._fan_in(instr):
            self._accumulate(self.name(instr.outs[0]), fan_in)
        else:
            self.line(f"{self._targets(instr)} = {text.code}")

    def _targets(self, instr: Instr) -> str:
        is_dropped = self.style.is_standalone and len(instr.outs) > 1
        names = ["_" if is_dropped and not self.uses[out] else self.name(out) for out in instr.outs]
        if type(call := instr.op.evaluate) is not PullbackCall:
            return ", ".join(names) + "," * (len(names) == 1 and instr.unpacks)
        names = [dict(zip(call.places, names)).get(at, "_") for at in range(call.arguments)]
        return ", ".join(names + ["*_"] * (call.may_be_longer and len(names) > 1))

    def _fan_in(self, instr: Instr) -> Instr | None:
        """A sum of cotangents, with a term that may be added to in place first."""
        function, out = ir.base_op(instr.op), instr.outs[0]
        if function not in (np.add, np.subtract) or self.style.canonicalize is not None:
            return None
        for args in [instr.args, instr.args[::-1]][: 1 + (function is np.add)]:
            is_own = type(args[0]) is Var and ir.type_of(args[0]) == ir.type_of(out) and self._is_fresh(args[0])
            if is_own and (out.name or " ")[0] == ir.ADJOINT:
                return replace(instr, args=args)
        return None

    def _accumulate(self, name: str, instr: Instr) -> None:
        first = instr.args[0]
        if earlier := self._fan_in(replace(first.instr, outs=instr.outs)):
            self._accumulate(name, earlier)
        else:
            self.line(f"{name} = {self.atom(first).code}")
        self.line(f"{name} {'+' if ir.base_op(instr.op) is np.add else '-'}= {self.atom(instr.args[1]).code}")

    def _statement(self, instr: Instr, block: Block, places: dict[Var, list[int]]) -> None:
        op, args = instr.op, instr.args
        if op is ir.CELL:
            if not self._is_filled_first(instr.outs[0], block, places):
                self.name(instr.outs[0])  # before an inner block can
            if self.style.is_piecemeal or not self._is_filled_first(instr.outs[0], block, places):
                cell = instr.outs[0]
                empty = f"np.zeros({self.speller.literal(cell.shape)}, {self.speller.literal(cell.dtype)})"
                if cell in self.in_place or self.style.is_piecemeal:
                    self.line(f"{self.name(cell)} = {empty if cell.dtype != object else None}")
        elif op in (ir.STORE, ir.ADD):
            self._store(instr)
        elif op is ir.LOOP:
            self._loop(instr)
        elif op is ir.IF:
            self._branch(instr)
        elif op is ir.CHECK and self.style.is_standalone:
            self.line(f"assert {self.atom(args[0]).code}, {instr.params['reason']!r}")
        elif op is ir.CHECK:
            self.line(f"if not {self.atom(args[0]).within(5)}:")
            self.line(f"    raise Fault({instr.params['reason']!r})")
        elif op is ir.KEEP:
            for value in args:
                if type(value) is Var and value in self.inlined:
                    self.line(f"_ = {self.atom(value).code}")
        elif op is ir.TAPE:
            self.line(f"{self.name(instr.outs[0])} = []")
        elif op is ir.PUSH:
            self.line(f"{self.name(args[0])}.append({self.speller.literal(args[1] if len(args) == 2 else args[1:])})")
        elif op is ir.READER:
            self.line(f"{self.name(instr.outs[0])} = reversed({self.name(args[0])})")
        elif op is ir.POP:
            for out, saved in zip(instr.outs, self.records.get(args[0].instr.args[0], ())):
                out.name = (
                    self.names.get(saved, out.name) if type(saved) is Var and not self.style.is_piecemeal else out.name
                )
            self.line(f"{', '.join(map(self.name, instr.outs)) or '_'} = next({self.name(args[0])})")
        elif op is ir.EFFECT:
            action = self.speller.name_for(instr.params["action"], instr.params["action"].name)
            self.line(f"{self.name(args[0])}.defer({', '.join([action, *map(self.speller.literal, args[1:])])})")
        else:
            self._define(instr, self.speller.operation(instr), self._is_used_here(instr.outs[0], block, places))

    @staticmethod
    def _is_filled_first(cell: Var, block: Block, places: dict[Var, list[int]]) -> bool:
        first = block[places[cell][0]] if cell in places else None
        return first is None or (first.op is ir.STORE and not first.params["index"])

    def _store(self, instr: Instr) -> None:
        (cell, value), index = instr.args, instr.params["index"]
        name, text = self.name(cell), self.atom(value)
        is_adjoint = (cell.name or " ")[0] == ir.ADJOINT and cell.dtype == float
        is_plain = self.style.is_standalone and self.is_all_double and cell.dtype == float
        if (index or is_adjoint or is_plain or instr.op is ir.ADD) and isinstance(value, np.generic):
            text = self.atom(value.item())
        is_ordered = instr.op is ir.STORE and bool(ir.type_of(value).shape)
        target = f"{name}[{self.speller.index(cell.shape, index, is_ordered)}]" if index else name
        if instr.op is ir.ADD and ir.has_arrays(index):
            places = self.speller.index(cell.shape, index)
            self.line(f"np.add.at({name}, {f'np.s_[{places}]' if set(places) & set(':,') else places}, {text.code})")
        elif instr.op is ir.ADD:
            is_negated = value in self.inlined and ir.base_op(value.instr.op) is np.negative
            self.line(
                f"{target} -= {self.atom(value.instr.args[0]).code}" if is_negated else f"{target} += {text.code}"
            )
        elif not index and cell in self.in_place and not self._is_fresh(value):
            self.line(f"{name} = {text.within(20)}.copy()")
        else:
            self.line(f"{target} = {text.code}")

    def _is_fresh(self, value: Var) -> bool:
        """Whether the text of `value` makes an array that nothing else refers to."""
        instr = value.instr
        if value not in self.inlined or instr is None:
            return False
        if instr.op is shaping.broadcast:
            return not ir.type_of(instr.args[0]).shape
        function = ir.base_op(instr.op)
        return instr.op in (ir.CONSTANT, shaping.pile) or isinstance(function, np.ufunc) or function is np.where

    def _loop(self, instr: Instr) -> None:
        (start, stop, *running), step, (index,) = instr.args, instr.params["step"], instr.outs
        if stop is None and not self.uses[index]:
            return self._inner(f"while {self.name(running[0])}:", instr.blocks[0])
        if stop is None:
            count = len(self.local)
            self.line(f"{self.name(index)} = {self.speller.literal(start)}")
            self._inner(f"while {self.name(running[0])}:", instr.blocks[0])
            self.line(f"    {self.name(index)} += {step}")
            return self._release(count)
        limits = [stop] if type(start) is int and (start, step) == (0, 1) else [start, stop] + [step] * (step != 1)
        turns = f"range({', '.join(map(self.speller.literal, limits))})"
        turns = f"reversed({turns})" if instr.params["backwards"] else turns
        first, count = [f"if not {self.name(flag)}: break" for flag in running], len(self.local)
        self._inner(f"for {self.name(index) if self.uses[index] else '_'} in {turns}:", instr.blocks[0], first)
        return self._release(count)

    def _branch(self, instr: Instr) -> None:
        condition, (then, otherwise) = self.atom(instr.args[0]), instr.blocks
        if not then:
            return self._inner(f"if not {condition.within(5)}:", otherwise)
        self._inner(f"if {condition.code}:", then)
        return self._inner("else:", otherwise) if otherwise else None

    def preamble(self) -> str:
        helpers = [source for _, source in self.speller.helpers.values()]
        imports = sorted(self.speller.imports)
        return "\n\n\n".join(part.rstrip("\n") for part in ["\n".join(imports), *helpers]) + "\n\n\n"

    def namespace(self) -> dict[str, Any]:
        """What the printed lines refer to."""
        space: dict[str, Any] = {"Fault": Fault, "__name__": "generated"}
        exec("\n".join(self.speller.imports), space)
        return space | self.speller.objects

    def function(self, file: str) -> Any:
        """The function that the printed lines define."""
        exec(compile("\n".join(self.lines), file, "exec"), space := self.namespace())
        return space[self.lines[0].removeprefix("def ").partition("(")[0]]


def run_block(block: Block, values: dict[Var, Any]) -> None:
    """Run instructions on the values of the variables that they read, and add those that they define."""
    printer = Printer(Program([], block, []), Style(canonicalize=True, is_piecemeal=True))
    printer.in_place = {var for instr in walk(block) for var in instr.args[:1] if type(var) is Var and var.shape}
    printer.uses.update(instr.outs[0] for instr in walk(block) if instr.op is ir.LOOP)
    printer.block(block)
    space = printer.namespace() | {name: values[var] for var, name in printer.names.items() if var in values}
    with np.errstate(all="ignore"):
        exec("\n".join(printer.lines), space)
    values.update((var, space[name]) for var, name in printer.names.items() if name in space)


def print_function(program: Program, is_traceable: bool = False) -> Printer:
    """`def name(*inputs): ...; return outputs`. What follows a RESUME is a nested `pullback`, returned too."""
    at = ir.resume_at(program.body)
    printer = Printer(program, Style(is_traceable=is_traceable), is_nested=at < len(program.body))
    header = f"def {printer.fresh(program.name)}({', '.join(map(printer.name, program.inputs))}):"
    if at == len(program.body):
        printer.suite(header, program.body)
        printer.line(f"    return {printer.speller.literal(tuple(program.outputs))}")
        return printer
    resume, later = program.body[at], program.body[at + 1 :]
    printer.suite(header, program.body[:at])
    printer.indent += 1
    printer.suite(f"def pullback({', '.join(map(printer.name, resume.outs))}):", later)
    count = len(program.outputs) - program.deferred
    printer.line(f"    return {printer.speller.literal(tuple(program.outputs[count:]))}")
    printer.line(f"return {''.join(printer.atom(x).code + ', ' for x in program.outputs[:count])}pullback,")
    return printer
