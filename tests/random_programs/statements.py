"""Random programs: the text of a module that defines `f`, and the `LENGTHS` and `LAYOUT` of its arguments."""

import itertools

from hypothesis import strategies
from random_programs.expressions import INDEX_ARRAYS, ONE, Expressions, Extent, M, N

# On both sides of the vector widths, the limit of 16 elements in registers, and the 32 of a stencil.
LENGTHS = [3, 3, 4, 4, 5, 6, 7, 8, 9, 12, 15, 16, 17, 31, 32, 33, 40, 67]
LAYOUTS = ["plain"] * 10 + ["reversed", "strided", "fortran", "aliased"]


def indented(lines):
    return [f"    {line}" for line in lines]


class Statements(Expressions):
    def __init__(self, rng):
        super().__init__(rng)
        self.numbers = itertools.count()
        self.loops = self.depth = 0
        self.result = ()  # the shape that a `return` gives

    def fresh(self, prefix):
        return f"{prefix}{next(self.numbers)}"

    def block(self, count, ending=None, **counters):
        """What is defined inside is folded into `total`, and not used afterwards."""
        outer = self.shapes, self.counters, self.lists
        self.shapes, self.counters, self.lists = dict(self.shapes), self.counters | counters, dict(self.lists)
        self.depth += 1
        lines = [line for _ in range(count) for line in self.statement()]
        used = [name for name in self.shapes if name not in outer[0] or self.depth == 1]
        used += [f"np.array({name})" for name in self.lists if name not in outer[2]]
        lines += [f"total = total + weighted({name})" for name in used if name != "total" and not self.sometimes(0.3)]
        lines += ending() if ending else []
        self.depth -= 1
        self.shapes, self.counters, self.lists = outer
        return indented(lines)

    def statement(self):
        simple = [self.define, self.define, self.assign, self.assign, self.update, self.store, self.store, self.store]
        simple += [self.total, self.unusual_store, self.list_change, self.swap, self.stencil]
        simple += [self.way_out] * (self.depth > 1) + [self.side_effect] * self.sometimes(0.3)
        nested = [self.for_loop, self.for_loop, self.branch, self.branch, self.while_loop, self.helper, self.attempt]
        nested += [self.for_loop, self.filled_list]
        return self.pick(nested if self.depth < 4 and self.sometimes(0.4 / self.depth) else simple)()

    def bounded(self, shape):
        """What goes round a loop must not grow without limit."""
        return f"np.sin({self.of(shape)})" if self.loops and not self.sometimes(0.25) else self.of(shape)

    def variable(self, arrays_only=False):
        names = [name for name, shape in self.shapes.items() if name != "total" and (shape or not arrays_only)]
        own = [name for name in names if name not in "xyws"]
        return self.pick(own if own and not self.sometimes(0.25) else names)

    def define(self):
        shape = self.pick([*self.shapes.values()]) if self.sometimes(0.5) else self.shape()
        value, name = self.of(shape), self.fresh("a")
        self.shapes[name] = shape
        return [f"{name} = {value}" if shape else f"{name} = {value} + 0.0"]

    def assign(self):
        name = self.variable()
        return [f"{name} = {self.bounded(self.shapes[name])}" + " + 0.0" * (not self.shapes[name])]

    def change(self, target, shape):
        value, operator = self.bounded(self.broadcastable(shape)), self.pick(["+=", "-=", "*="])
        return [f"{target} *= np.cos({value})" if operator == "*=" else f"{target} {operator} {value}"]

    def update(self):
        return self.change(name := self.variable(), self.shapes[name])

    def target(self):
        name = self.variable(arrays_only=True)
        for _ in range(8):
            shape = self.pick([(), self.shapes[name], self.shapes[name][1:], self.shape(), self.shape()])
            if found := self.view(name, shape):
                return found if found != name else f"{name}[...]", shape
        return f"{name}[:]", self.shapes[name]

    def store(self):
        target, shape = self.target()
        if self.sometimes(0.4):
            return self.change(target, shape)
        return [f"{target} = {self.leaf(shape) if self.sometimes(0.3) else self.bounded(self.broadcastable(shape))}"]

    def unusual_store(self):
        shape = self.shapes[name := self.variable(arrays_only=True)]
        forms = [
            lambda: f"{name}[{self.of(shape, 1)} > 0.29] {self.pick(['=', '+='])} {self.bounded(())}",
            lambda: f"np.multiply({self.leaf(shape)}, np.cos({self.of(self.broadcastable(shape))}), out={name})",
            lambda: f"{name}[::2] = {name}[::-2]",
            lambda: f"{name}[1:] {self.pick(['=', '+='])} {name}[:-1]",
            lambda: f"{name}.fill({self.bounded(())})",
        ]
        if shape[0] == N:
            count = self.pick([N, M])
            forms += [lambda: f"np.add.at({name}, {INDEX_ARRAYS[count]}, {self.bounded((count, *shape[1:]))})"] * 2
        return [self.pick(forms)()]

    def stencil(self):
        shape = self.shapes[name := self.variable(arrays_only=True)]

        def window(*choices):
            return f"{name}[{', '.join(self.pick(choices) for _ in shape)}]"

        a, b, c = (window("1:-1", ":-2", "2:") for _ in range(3))
        return [f"{window('1:-1')} {self.pick(['=', '+='])} 0.3 * (np.sin({a} * {b}) - np.cos({c}))"]

    def swap(self):
        a = self.variable()
        b = self.pick([name for name, shape in self.shapes.items() if shape == self.shapes[a]])
        return [f"{a}, {b} = {b}, {self.pick([a, self.bounded(self.shapes[a]) + ' + 0.0'])}"]

    def total(self):
        return [f"total += {self.bounded(())}"]

    def side_effect(self):
        return [self.pick([f"LOG.append({self.of((), 1)})", f"LOG.append({self.integer()})"])]

    def list_change(self):
        if not self.lists:
            return self.define()
        name = self.pick([*self.lists])
        return [f"{name}.append({self.bounded(self.lists[name])} + 0.0)"]

    def filled_list(self):
        shape, name = self.shape()[:1], self.fresh("items")
        first = f"{name} = [{self.of(shape, 1)} + 0.0]"
        self.lists[name] = shape
        return [first, *self.for_loop(self.list_change)]

    def returned(self):
        return [f"return total + {self.of(self.result, 1)}"]

    def way_out(self):
        ways = ["break", "continue"] * 3 * bool(self.loops) + self.returned() * 3 + ["raise KeyError(k)"]
        way = self.pick(ways)
        condition = self.condition() + " and k == 2" * way.startswith("raise")
        return [f"if {condition}:", f"    {way}"]

    def branch(self):
        lines = [f"if {self.condition()}:", *self.body()]
        if self.sometimes(0.2):
            lines += [f"elif {self.condition()}:", *self.body()]
        return lines + (["else:", *self.body()] if self.sometimes(0.6) else [])

    def body(self, ending=None, **counters):
        return self.block(1 + self.rng.randrange(3), ending, **counters)

    def loop_body(self, ending=None, **counters):
        self.loops += 1
        lines = self.body(ending, **counters)
        self.loops -= 1
        return lines + (["else:", *indented(self.total())] if self.sometimes(0.05) else [])

    def for_loop(self, ending=None):
        i, limit = self.fresh("i"), self.pick([N, M, Extent("n", -1), Extent("", 2), Extent("", 5)])
        if self.loops > 1:
            limit = Extent("", 4)
        turns = [f"range({limit})"] * 3 + [f"range(1, {limit})", f"range({limit} - 1, -1, -1)", f"range(0, {limit}, 2)"]
        turns += [f"reversed(range({limit}))", f"range({limit} - 1, 0, -3)"]
        for name, most in self.counters.items():
            turns += [f"range({name})", f"range({name} + 1, {limit})"] * self.fits(most, limit)
        if not self.sometimes(0.2):
            return [f"for {i} in {self.pick(turns)}:", *self.loop_body(ending, **{i: limit})]
        shape, name = self.pick([(), (), (M,), (ONE,)]), self.fresh("a")
        header = f"for {i}, {name} in enumerate({self.of((limit, *shape), 1)}):"
        self.shapes[name] = shape
        lines = self.loop_body(ending, **{i: limit})
        del self.shapes[name]
        return [header, *lines]

    def while_loop(self):
        i, limit = self.fresh("j"), self.pick([N, Extent("", 5)])
        test = f"{i} < {limit} - 1" + self.pick(
            ["", f" and {self.condition()}", f" and ({i} < 1 or {self.condition()})"]
        )
        return [f"{i} = -1", f"while {test}:", f"    {i} += 1", *self.loop_body(**{i: limit})]

    def attempt(self):
        risky = self.pick(["math.log({})", "math.sqrt({} + 0.9)", "1 / int(2.1 * np.sin({}))", "data[int(5.3 * {})]"])
        body = self.body(lambda: [self.pick(["total += ", "_ = "]) + risky.format(f"np.tanh({self.of((), 1)} + 0.8)")])
        last = ["finally:", *indented(self.total())] if self.sometimes(0.3) else []
        return ["try:", *body, "except (ValueError, ZeroDivisionError, IndexError):", *indented(self.total()), *last]

    def helper(self):
        name, argument, result = self.fresh("helper"), self.fresh("a"), self.fresh("a")
        given, outer = self.shapes[self.variable()], (self.loops, self.result)
        shared = [name for name in self.shapes if name != "total"]
        call = f"{name}({self.of(given, 1)})"
        self.loops, self.result, self.shapes[argument] = 0, self.shape(), given
        body = self.body(self.returned)
        del self.shapes[argument]
        self.shapes[result], (self.loops, self.result) = self.result, outer
        header = [f"def {name}({argument}):", f"    nonlocal {', '.join(shared)}", "    total = 0.0"]
        return [*header, *body, f"{result} = {call}"]

    def program(self):
        self.shapes["total"] = ()
        n, m = self.pick(LENGTHS), self.pick(LENGTHS[:13])
        lengths = [(n, m)] * 2 + [(n + 1, m), (n + 6, m + 2), (3, 4)] * self.sometimes(0.25)
        body = self.block(2 + self.rng.randrange(6), lambda: ["return total"])
        header = [
            f"LENGTHS = {lengths}",
            f"LAYOUT = {self.pick(LAYOUTS)!r}",
            "def f(x, y, w, s, k, data, rows, columns):",
        ]
        return "\n".join([*header, "    n, m = w.shape", "    total = 0.0", *body]) + "\n"


def random_program(rng):
    return Statements(rng).program()


programs = strategies.randoms(use_true_random=False, note_method_calls=False).map(random_program)
