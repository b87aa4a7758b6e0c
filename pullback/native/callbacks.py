"""Operations with no native form. Machine code describes their operands in a frame, and calls back into Python."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..compiler import ir
from ..compiler.ir import Fault, Instr, Var
from ..compiler.staging import ASSUMED
from ..rules.op import dtype_of, shape_of
from ..rules.products import matmul
from .llvm import interpreter
from .memory import aligned_empty

MAX_VIEWS = 64
_FITS = {"b": "b", "i": "biu", "u": "bu", "f": "biuf"}  # the kinds of result that each kind can hold


class Callback:
    """A scalar takes one word of the frame. An array takes its address, its extents and its strides."""

    def __init__(self, instr: Instr) -> None:
        self.instr, self.offset, self.words = instr, 0, 0
        self.fields: list[tuple[Var, int]] = []
        operands = ir.vars_in((instr.args, tuple(instr.params.values())))
        for var in [*dict.fromkeys(operands), *instr.outs]:
            self.fields.append((var, self.words))
            self.words += 1 + 2 * len(var.shape)
        self.params = instr.settings
        self.keeps_operands = instr.op is ir.EFFECT or ir.is_impure(instr)
        self.varying = [name for name, value in self.params.items() if ir.vars_in(value)]
        count = len(self.fields) - len(instr.outs)
        self.operands, self.results = self.fields[:count], self.fields[count:]

    def __call__(self, state: State) -> None:
        instr, values = self.instr, {}
        for var, word in self.operands:
            view = state.read(var, self.offset + 8 * word)
            if var.shape:
                values[var] = view.copy() if self.keeps_operands else view
            else:
                values[var] = state.objects[view] if var.dtype is ir.OBJECT else view.item() if var.weak else view[()]
        args = [values[arg] if type(arg) is Var else arg for arg in instr.args]
        views = [state.read(var, self.offset + 8 * word) for var, word in self.results]
        if instr.op is ir.EFFECT:
            args[0].defer(self.params["action"], *args[1:])
        elif instr.op is matmul:
            np.matmul(args[0], args[1], out=views[0])
        else:
            settings = {name: ir.map_vars(values.__getitem__, self.params[name]) for name in self.varying}
            result = instr.op.evaluate(*args, **self.params | settings)
            for out, view, part in zip(instr.outs, views, result if instr.unpacks else [result], strict=True):
                if out.dtype is ir.OBJECT:
                    state.objects.append(part)
                    part = len(state.objects) - 1
                elif shape_of(part) != view.shape or dtype_of(part).kind not in _FITS[out.dtype.kind]:
                    raise Fault(ASSUMED)
                view[...] = part


class State:
    """What one running call has to itself: the workspace, and the Python objects that the program handles."""

    free = interpreter.free  # the module may be gone before the last State is

    def __init__(self, size: int, slots: list[int], callbacks: list[Callback]) -> None:
        self.slots: list[int] = []  # should the allocation fail, there is nothing to free
        self.memory = aligned_empty(size, np.uint8)
        self.words, self.floats = self.memory.view(np.int64), self.memory.view(np.float64)
        self.slots, self.callbacks = slots, callbacks
        for slot in slots:
            self.memory[slot : slot + 16] = 0
        self.objects: list[Any] = []
        self.views: dict[Any, Any] = {}

    def __call__(self, number: int) -> None:
        self.callbacks[number](self)

    def read(self, var: Var, offset: int) -> Any:
        """A view of what the frame describes at `offset`. Making one is slow, so they are remembered."""
        rank = len(var.shape)
        key = offset, self.memory[offset : offset + 8 * (1 + 2 * rank)].tobytes() if rank else None
        if (view := self.views.get(key)) is None:
            if len(self.views) > MAX_VIEWS + 8 * len(self.callbacks):
                self.views.clear()
            dtype = ir.INT if var.dtype == object else var.dtype
            view = self.views[key] = (
                self._array(dtype, offset // 8, rank) if rank else np.ndarray((), dtype, self.memory, offset)
            )
        return view

    def _array(self, dtype: np.dtype[Any], word: int, rank: int) -> Any:
        address, *numbers = self.words[word : word + 1 + 2 * rank].tolist()
        shape, strides = numbers[:rank], [stride * dtype.itemsize for stride in numbers[rank:]]
        if 0 in shape:
            return np.empty(shape, dtype)
        reaches = [stride * (extent - 1) for extent, stride in zip(shape, strides)]
        before, size = -sum(reach for reach in reaches if reach < 0), sum(map(abs, reaches)) + dtype.itemsize
        return np.ndarray(shape, dtype, interpreter.memory_at(address - before, size), before, strides)

    def __del__(self) -> None:
        for slot in getattr(self, "slots", ()):  # Ctrl-C may have stopped __init__
            self.free(int(self.words[slot // 8]))
