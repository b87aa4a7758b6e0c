"""Random expressions of a wanted shape, as text. The first alternative of each choice is the simplest."""

from typing import NamedTuple


class Extent(NamedTuple):
    """`name + offset`, where the name is "", a length ("n" or "m"), or a variable that is less than a length."""

    name: str
    offset: int = 0

    def __str__(self):
        return f"({self.name} - {-self.offset})" if self.name and self.offset else self.name or str(self.offset)


N, M, EMPTY, ONE, TWO, THREE = Extent("n"), Extent("m"), *(Extent("", size) for size in range(4))
LEAST_LENGTH = 3
INDEX_ARRAYS = {N: "rows", M: "columns"}  # each indexes an axis of length n, with repeats and negative entries

NUMBERS = ["0.5", "1.5", "-0.7", "2", "1", "0", "-1", "0.25", "2.0", "3"]
UNARY = [
    *("np.sin({})", "np.tanh({})", "np.cos({})", "(-{})", "({} ** 2)", "np.exp(np.sin({}))", "abs({})", "(+{})"),
    *("np.sqrt(1 + np.square({}))", "np.log1p({} ** 2)", "np.arctan({})", "np.clip({}, -0.43, 0.61)", "squash({})"),
    *("(1 / (2 + np.cos({})))", "np.maximum({}, 0.13)", "np.floor({} * 1.37 + 0.11)", "(({} + 0.013) % 0.71)"),
    *("((2 + np.sin({})) ** 1.5)", "pb.sigmoid({})", "({} * 1)", "np.copy({})", "np.expm1(np.tanh({}))"),
]
BINARY = [
    *("({} + {})", "({} * {})", "({} - {})", "({} * {})", "({} / (1 + {} ** 2))", "np.maximum({}, {} + 0.017)"),
    *("np.minimum({} - 0.019, {})", "np.logaddexp({}, {})", "({} * ({} > 0.21))", "np.hypot({}, 2 + np.sin({}))"),
]
PYTHON_UNARY = ["math.sin({})", "float({})", "math.exp(math.cos({}))", "max({}, 0.23)", "min(0.31, {})", "np.array({})"]
REDUCTIONS = ["np.sum", "np.sum", "np.mean", "np.max", "np.min", "np.var", "np.linalg.norm"]


class Expressions:
    def __init__(self, rng):
        self.rng = rng
        self.shapes = {"x": (N,), "y": (M,), "w": (N, M), "s": ()}
        self.counters = {"k": N}  # integers that are at least 0 and less than an extent
        self.lists = {}  # the shape of the items of each list, which is never empty
        self.mixes_precisions = self.sometimes(0.08)

    def sometimes(self, chance):
        return self.rng.randrange(100) >= 100 * (1 - chance)

    def pick(self, choices):
        return choices[self.rng.randrange(len(choices))]

    def extent(self):
        usual = [N, N, N, M, M, Extent("n", -1), Extent("n", -2), Extent("m", -2), TWO, THREE, ONE]
        varying = [Extent(name) for name in self.counters]
        return EMPTY if self.sometimes(0.02) else self.pick(varying if self.sometimes(0.15) else usual)

    def shape(self):
        return tuple(self.extent() for _ in range(self.pick([1, 1, 1, 0, 0, 2, 2, 2, 1, 3])))

    def fits(self, part, whole):
        if part.name == whole.name:
            return part.offset <= whole.offset
        if not part.name:
            return part.offset <= (LEAST_LENGTH + whole.offset if whole.name in ("n", "m") else 0)
        return part.name in self.counters and self.fits(self.counters[part.name], whole)

    def span(self, part, whole):
        if part == whole:
            return self.pick([":", ":", ":", "::-1"])
        choices = [f":{part}", f"{whole} - {part}:"]
        if part.name == whole.name:
            start = self.rng.randrange(whole.offset - part.offset + 1)
            choices += [f"{start}:{part.offset + start - whole.offset or ''}"] * 3
        if part == TWO and self.fits(THREE, whole):
            choices += [":3:2", "-1:-4:-2"]
        for name, limit in self.counters.items():
            if part == TWO and self.fits(limit._replace(offset=limit.offset + 1), whole):
                choices += [f"{name}:{name} + 2"] * 3
        return self.pick(choices)

    def integer(self):
        a, b = self.pick([*self.counters]), self.pick([*self.counters])
        return self.pick(
            [a, f"({a} * {b} + 1)", f"(({a} - 4) // 3)", f"(({a} - 7) % -3)", "n", f"rows[{a} % n]", f"(2 * {a} - {b})"]
            + ["int(np.sum(x > 0.19))", "int(3.1 * np.sin(s) + 0.01)", "np.argmax(data)", f"min({a}, 2)", f"({a} << 1)"]
            + [f"(({a} + 3) * 2**61 // 2**60)"] * self.sometimes(0.1)
            + [f"((rows * 2**62 + {a}) % 7)[0]", f"(rows.astype(np.int8) * 50)[{a} % n].item()"]
        )

    def position(self, extent):
        choices = ["0", "-1", f"{self.integer()} % {extent}"] + ["1", "-2"] * self.fits(TWO, extent)
        for name, limit in self.counters.items():
            choices += [name, name, name, f"{name} - 1", f"-1 - {name}"] * self.fits(limit, extent)
        return "k + 2" if self.sometimes(0.005) else self.pick(choices)

    def view(self, name, shape):
        """A part of a variable that has this shape and can be stored into, or None if none was hit upon."""
        own = self.shapes[name]
        if own == shape and not self.sometimes(0.3):
            return name
        if len(own) == 2 and self.sometimes(0.3):
            name, own = f"{name}.T", own[::-1]
        items, wanted, may_gather = [], list(shape), len(own) < 3
        for left, extent in zip(range(len(own), 0, -1), own):
            if wanted and may_gather and extent == N and wanted[0] in INDEX_ARRAYS and self.sometimes(0.2):
                items.append(INDEX_ARRAYS[wanted.pop(0)])
                may_gather = False
            elif wanted and self.fits(wanted[0], extent) and (len(wanted) >= left or self.sometimes(0.5)):
                items.append(self.span(wanted.pop(0), extent))
            elif self.fits(ONE, extent):
                items.append(self.position(extent))
            else:
                return None
        items += ["None"] * len(wanted)
        return f"{name}[{', '.join(items)}]" if own and set(wanted) <= {ONE} else None

    def leaf(self, shape):
        if names := [name for name, held in self.lists.items() if held == shape and self.sometimes(0.5)]:
            return f"{self.pick(names)}[{self.pick(['-1', '-1', '0'])}]"
        if not shape and self.sometimes(0.15):
            return self.pick(NUMBERS) if self.sometimes(0.5) else f"(0.1 * {self.integer()})"
        for _ in range(6):
            if found := self.view(self.pick([*self.shapes][::-1]), shape):
                return found
        if not shape:
            return "s"
        if len(shape) > 1:
            return f"({self.leaf(shape[:-1])}[..., None] * {self.leaf(shape[-1:])})"
        return f"np.cos(np.arange({shape[0]}) + {self.leaf(())})"

    def broadcastable(self, shape):
        if self.sometimes(0.4):
            return tuple(ONE if self.sometimes(0.3) else n for n in shape[self.rng.randrange(len(shape) + 1) :])
        return shape

    def condition(self, depth=1):
        kind = self.rng.randrange(9 if depth else 6)
        if kind < 3:
            return f"{self.of((), depth)} {self.pick('><')} {self.pick(['0.11', '-0.27', '0.53'])}"
        if kind < 6:
            return f"{self.integer()} {self.pick(['% 2 == 0', '> 1', '== 2', '% 3', '< n - 2'])}"
        if kind == 6:
            return f"np.{self.pick(['any', 'all'])}({self.of(self.shape(), 0)} > -0.83)"
        return f"({self.condition(0)} {self.pick(['and', 'or', 'and not'])} {self.condition(0)})"

    def of(self, shape, depth=2):
        if not depth or self.sometimes(0.15):
            return self.leaf(shape)
        forms = [self.binary, self.unary, self.binary, self.binary, self.reduced, self.chosen, self.product]
        return self.pick([*forms, *[self.rearranged] * 2] if shape else [*forms, self.scalar])(shape, depth - 1)

    def unary(self, shape, depth):
        if self.mixes_precisions and self.sometimes(0.5):
            return f"np.asarray({self.of(shape, depth)}).astype({self.pick(['np.float32', 'float'])})"
        return self.pick(UNARY).format(self.of(shape, depth))

    def binary(self, shape, depth):
        operands = [self.of(shape, depth), self.of(self.broadcastable(shape), depth)]
        return self.pick(BINARY).format(*operands[:: self.pick([1, -1])])

    def reduced(self, shape, depth):
        if len(shape) > 2:
            return self.leaf(shape)
        extent, axis = self.extent(), self.rng.randrange(len(shape) + 1)
        function = self.pick(REDUCTIONS if self.fits(ONE, extent) else ["np.sum"])
        operand = self.of((*shape[:axis], extent, *shape[axis:]), depth)
        if shape and shape[-1] == ONE and axis == len(shape):
            return f"{function}({operand}[..., 0, :], axis=-1, keepdims=True)"
        return f"{function}({operand}, axis={axis})"

    def chosen(self, shape, depth):
        if self.sometimes(0.4):
            return f"({self.of(shape, depth)} if {self.condition(0)} else {self.of(shape, depth)})"
        if self.sometimes(0.1):
            return f"np.where(({(a := self.leaf(shape))}) > 0.09, np.sqrt({a}), {self.of(shape, depth)})"
        mask, other = (self.of(self.broadcastable(shape), depth) for _ in range(2))
        return f"np.where({mask} > 0.07, {self.of(shape, depth)}, {other})"

    def product(self, shape, depth):
        if len(shape) > 2:
            return self.leaf(shape)
        inner, at = self.extent(), 1 if len(shape) == 2 else self.rng.randrange(len(shape) + 1)
        return f"np.tanh(0.3 * ({self.of((*shape[:at], inner), depth)} @ {self.of((inner, *shape[at:]), depth)}))"

    def scalar(self, shape, depth):
        kind, some = self.rng.randrange(7), self.shape() or (N,)
        if kind < 2:
            return self.pick(PYTHON_UNARY).format(self.of((), depth))
        if kind == 2:
            return f"np.sum(np.sin({(a := self.leaf(some))}[{a} > 0.17]))"
        if kind == 3:
            return f"np.sum(np.sin({self.of(some, depth)}).ravel()[{self.pick(['::2', '1::3', '::-2', 'k:', '-k:'])}])"
        if kind == 4:
            return f"sum(np.sin(item) * s for item in {self.of(some[:1], depth)})"
        if kind == 5:
            return f"np.prod(1 + 0.1 * np.sin({self.of(some[:1], depth)}))"
        return f"np.sum({self.of(some, depth)})"

    def rearranged(self, shape, depth):
        first, rest, axis = shape[0], shape[1:], self.rng.randrange(len(shape))
        extents = "".join(f"{n}, " for n in shape)
        forms = [
            lambda: f"{self.of(shape[::-1], depth)}.T",
            lambda: f"np.flip({self.of(shape, depth)}, {axis})",
            lambda: f"np.sin(np.cumsum({self.of(shape, depth)}, axis={axis}))",
            lambda: f"np.roll({self.of(shape, depth)}, {self.pick(['1', '-1', '2', 'k'])}, {axis})",
            lambda: f"{self.of(shape[::-1], depth)}.reshape({extents})",
            lambda: f"np.broadcast_to({self.of(self.broadcastable(shape), depth)}, ({extents})).copy()",
            lambda: f"np.full(({extents}), {self.of((), depth)} + 0.0)",
            lambda: f"np.{self.pick(['zeros', 'ones'])}(({extents}))",
            lambda: f"np.sort({self.of(shape, depth)}, axis={axis})",
        ]
        if first in (TWO, THREE):
            join = self.pick(["np.array", "np.stack"])
            forms += [
                lambda: f"{join}([{', '.join(self.of(rest, depth) + ' + 0.0' for _ in range(first.offset))}])"
            ] * 4
        if self.fits(ONE, first):
            parts = [(first._replace(offset=first.offset - 1), *rest), (ONE, *rest)][:: self.pick([1, -1])]
            forms += [lambda: f"np.concatenate([{', '.join(self.of(part, depth) for part in parts)}])"] * 2
        if first.name in ("n", "m") and first.offset < 0:
            longer = (first._replace(offset=first.offset + 1), *rest)
            forms += [lambda: f"np.diff({self.of(longer, depth)}, axis=0)"] * 3
        if shape in ((TWO,), (THREE,)):
            matrix = lambda: f"np.sin({self.of(shape * 2, depth)}) + 4 * np.eye({first})"
            forms += [lambda: f"np.linalg.solve({matrix()}, {self.of(shape, depth)})"] * 2
        return self.pick(forms)()
