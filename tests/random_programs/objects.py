"""Random programs on lists, dicts and instances, which are aliased, chosen, changed and compared."""

import itertools

from hypothesis import strategies
from random_programs.statements import indented

HEADER = """\
import copy, dataclasses, types
@dataclasses.dataclass
class Pair:
    a: float
    b: float
    def scale(self, by):
        self.a *= by
        return self
def f(x, y, w, s, k, data, rows, columns):
    total = 0.0
"""
# For each kind of object: how one is made from two numbers, the places of its numbers, and its copies.
KINDS = {
    "list": ("[{}, {}]", ["{}[0]", "{}[1]", "{}[-1]", "{}[k % 2]"], ["list({})", "{}[:]", "{}[::-1]", "{}.copy()"]),
    "dict": ("{{'a': {}, 'b': {}}}", ["{}['a']", "{}['b']"], ["dict({})", "{{**{}}}", "{}.copy()"]),
    "pair": ("Pair({}, {})", ["{}.a", "{}.b"], ["copy.copy({})", "dataclasses.replace({})", "{}.scale(0.5)"]),
    "space": ("types.SimpleNamespace(a={}, b={})", ["{}.a", "{}.b"], ["copy.copy({})"]),
    "array": ("np.array([{}, {}], float)", ["{}[0]", "{}[1]", "{}[k % 2]"], ["{}.copy()", "{}[::-1]", "np.sin({})"]),
}
HOLDERS = [("[{}, {}]", "{}[0]", "{}[1]"), ("({}, {})", "{}[0]", "{}[1]"), ("{{0: {}, 'b': {}}}", "{}[0]", "{}['b']")]


class ObjectProgram:
    def __init__(self, rng):
        self.rng, self.numbers = rng, itertools.count()
        self.kinds = [self.pick([*KINDS]), self.pick([*KINDS])]
        self.objects = []  # (kind, expression, whether it can be assigned to)
        self.scalars, self.counters = ["total"], []
        self.loops = self.depth = 0

    def pick(self, choices):
        return choices[self.rng.randrange(len(choices))]

    def fresh(self, prefix):
        return f"{prefix}{next(self.numbers)}"

    def object(self, kind, assignable=False):
        return self.pick([text for own, text, can in self.objects if own == kind and (can or not assignable)])

    def place(self):
        return self.pick(KINDS[kind := self.pick(self.kinds)][1]).format(self.object(kind))

    def entry(self):
        return f"x[{self.pick([*self.counters, *self.counters, '0', '1', '2', 'k'])}]"

    def number(self):
        forms = [self.entry, self.entry, self.place, self.place, self.place, lambda: self.pick(self.scalars)]
        forms += [lambda: f"np.sin({self.number()} * {self.number()})", lambda: f"({self.number()} + {self.entry()})"]
        forms += [lambda: self.pick(["0", "0.5", "s", "len(grown)", "sum(grown)", "grown[-1]"])]
        forms += [lambda: f"max({self.number()}, {self.pick(['0', '0.11'])})"]
        return self.pick(forms)()

    def condition(self):
        kind = self.pick(self.kinds)
        forms = [lambda: f"{self.entry()} > 0.07"] * 5 + [lambda: f"{self.number()} < 0.23"] * 2
        forms += [lambda: f"{self.object(kind)} is {self.object(kind)}", lambda: f"isinstance({self.number()}, int)"]
        forms += [lambda: f"{self.pick(self.counters or ['k'])} % 2", lambda: "len(grown) > 2"]
        forms += [lambda: f"any(v > 0.41 for v in ({self.number()}, {self.number()}))"]
        return self.pick(forms)()

    def value(self, kind):
        made, _, copies = KINDS[kind]
        forms = [lambda: self.object(kind)] * 3 + [lambda: made.format(self.number(), self.number())] * 2
        forms += [lambda: self.pick(copies).format(self.object(kind))]
        forms += [lambda: f"({self.value(kind)} if {self.condition()} else {self.value(kind)})"]
        return self.pick(forms)()

    def simple(self):
        kind = self.pick(self.kinds)
        a, b = self.object(kind, True), self.object(kind, True)
        forms = [lambda: f"{a} = {self.value(kind)}"] * 4 + [lambda: f"{a}, {b} = {b}, {a}"]
        forms += [lambda: f"{self.place()} {self.pick(['=', '=', '+='])} np.sin({self.number()})"] * 3
        forms += [lambda: f"total = np.sin(total) + {self.number()}"] * 3
        forms += [lambda: f"{self.pick(self.scalars)} = {self.number()}", lambda: f"grown.append({self.number()})"]
        forms += [lambda: f"LOG.append({self.number()})"]
        return [self.pick(forms)()]

    def block(self):
        self.depth += 1
        compound = [self.branch, self.branch, self.loop, self.loop, self.comprehension]
        count = 1 + self.rng.randrange(3) + 2 * (self.depth == 1)
        choices = [self.simple] * 4 * self.depth + compound * (self.depth < 4) + [self.way_out] * self.loops
        lines = [line for _ in range(count) for line in self.pick(choices)()]
        self.depth -= 1
        return indented(lines)

    def branch(self):
        return [f"if {self.condition()}:", *self.block(), *self.pick([list, lambda: ["else:", *self.block()]])()]

    def way_out(self):
        return [f"if {self.entry()} > 0.37:", f"    {self.pick(['break', 'continue', 'return total'])}"]

    def loop(self):
        self.counters.append(i := self.fresh("i"))
        self.loops += 1
        lines = [f"for {i} in range({self.pick(['5', '4', 'int(4.3 * x[0] ** 2)'])}):", *self.block()]
        self.loops -= 1
        self.counters.pop()
        return lines

    def comprehension(self):
        """The body is a nested function, which a builtin calls."""
        self.counters.append(i := self.fresh("i"))
        name, loops, self.loops = self.fresh("step"), self.loops, 0
        variables = [text for _, text, _ in self.objects if text.isidentifier()] + self.scalars
        body = [f"    nonlocal {', '.join(variables)}", *self.block(), f"    return {self.number()}"]
        self.loops = loops
        self.counters.pop()
        calls = ["sum({}(j) for j in range(4))", "any({}(j) > 0.29 for j in range(4))", "max(map({}, range(3)))"]
        return [f"def {name}({i}):", *body, f"total = {self.pick(calls).format(name)} + total"]

    def program(self):
        lines = ["grown = [s]"]
        for kind in self.kinds * 2:
            lines.append(f"{(name := self.fresh(kind))} = {KINDS[kind][0].format(self.entry(), self.entry())}")
            self.objects.append((kind, name, True))
        (made, *parts), kind = self.pick(HOLDERS), self.kinds[0]
        lines += [
            f"holder = {made.format(self.object(kind), self.object(kind))}",
            f"t = {self.pick(['0', 's', '1.0'])}",
        ]
        self.objects += [(kind, part.format("holder"), not made.startswith("(")) for part in parts]
        self.scalars.append("t")
        body = self.block()
        places = [place.format(text) for kind, text, _ in self.objects for place in KINDS[kind][1][:2]]
        terms = [f"np.sin({place} + {at})" for at, place in enumerate([*places, "t", "sum(grown)"])]
        return HEADER + "\n".join([*indented(lines), *body, f"    return total + {' + '.join(terms)}"]) + "\n"


def object_program(rng):
    return ObjectProgram(rng).program()


object_programs = strategies.randoms(use_true_random=False, note_method_calls=False).map(object_program)
