"""Write docs/supported.md from the table of rules. With the argument `-`, print it instead."""

import importlib.util
import pkgutil
import sys
from collections import defaultdict
from functools import cache
from importlib.metadata import version
from pathlib import Path
from types import ModuleType

import numpy as np

from pullback.operators.primitives import Primitive
from pullback.rules import scipy_, surface, table
from pullback.rules.scipy_.stats_continuous import CONTINUOUS
from pullback.rules.scipy_.stats_discrete import DISCRETE

NUMPY_MODULES = ("numpy", "numpy.linalg", "numpy.fft")
OTHER_MODULES = "numpy.lib.stride_tricks numpy.emath numpy.polynomial math cmath statistics builtins pandas".split()

# Why each public name of NUMPY_MODULES that has no rule has none. Those of other NumPy versions are included.
WITHOUT_A_RULE = {
    "Takes sizes, types or text rather than real arrays, so it works as it is": """
        bartlett base_repr binary_repr blackman broadcast_shapes dtype hamming hanning iinfo
        isdtype issubdtype mask_indices mintypecode ndindex promote_types typename""",
    "Reads data into a plain array, so it works as it is": """
        fromfile fromregex fromstring genfromtxt load loadtxt memmap ndarray""",
    "Settings and information, which work as they are": """
        errstate get_include get_printoptions getbufsize geterr geterrcall info linalg.LinAlgError printoptions
        set_printoptions setbufsize seterr seterrcall show_config show_runtime test""",
    "Abstract types, which `isinstance` answers for a traced value": """
        character complexfloating flatiter flexible floating generic inexact integer number signedinteger ufunc
        unsignedinteger""",
    "Dates, text and records have no derivative: use float arrays": """
        busday_count busday_offset busdaycalendar bytes_ datetime64 datetime_as_string datetime_data is_busday isnat
        object_ recarray record str_ timedelta64 void""",
    "`np.matrix` gives `*` another meaning: use arrays, `@` and `np.block`": "asmatrix bmat matrix",
    "Works on raw memory, which is not traced: use `.flat`, `np.ndenumerate` or `np.array`": """
        from_dlpack frombuffer may_share_memory nested_iters shares_memory""",
    "Values read back would have lost their derivatives: save `without_derivative(x)`": """
        save savetxt savez savez_compressed""",
    "Gives arrays of objects: use `np.vectorize`": "frompyfunc",
    "Newer than the rules: use `np.min` and `np.max`, or `np.sort`": "minmax top_k",
    "Removed from NumPy 2.4: use `np.isin` and `np.trapezoid`": "in1d trapz",
}

INTRODUCTION = """\
# Supported functions

<!-- Made by docs/make_supported.py from the table of rules, with {versions}. -->

A function listed here can be given values that are being differentiated. A keyword that its rule does not handle is
an error, never ignored. So is any other compiled function: the error shows how to give it a rule with `@pullback_of`.
Python functions, your own and those of `statistics`, `random` and `colorsys`, need no rule.

- The ufunc methods `reduce`, `accumulate`, `reduceat`, `outer` and `at` work for every ufunc that has a rule.
- A random draw is differentiated with the generator's state held fixed, and takes the same numbers from the stream as
  a plain call. The functions of `numpy.random` are methods of `RandomState`. Whole-number draws (`poisson`, the `p` of
  `choice`) are step functions, so their derivative is zero although their mean's is not.
  Draws made by rejection (`beta`, the shape of `gamma`) are refused.
- Where values tie, `sort`, `partition` and `unique` send each derivative to one of them, in their original order.
"""


def versions():
    libraries = ", ".join(f"{name} {'.'.join(version(name).split('.')[:2])}" for name in ("numpy", "scipy", "pandas"))
    return f"Python {sys.version_info.major}.{sys.version_info.minor}, {libraries}"


@cache
def modules():
    """The public modules that have rules, imported, which loads those rules."""
    parts = sorted({part.name.partition("_")[0] for part in pkgutil.iter_modules(scipy_.__path__)})
    scipy_names = [f"scipy.{part}" for part in parts if importlib.util.find_spec(f"scipy.{part}")]
    found = {name: pkgutil.resolve_name(name) for name in (*NUMPY_MODULES, *OTHER_MODULES, *scipy_names)}
    for name, module in [*found.items()]:
        if name.startswith(("scipy.", "numpy.polynomial")):
            inner = {key: vars(module).get(key) for key in public_names(module)}
            found |= {f"{name}.{key}": part for key, part in inner.items() if isinstance(part, ModuleType)}
    table.load_families()
    return found


def public_names(module):
    return sorted(name for name in getattr(module, "__all__", None) or dir(module) if not name.startswith("_"))


@cache
def first_names():
    """For the id of each public object, its module and name; an object's own name beats an alias."""
    names = {}
    for module_name, module in modules().items():
        for name in public_names(module):
            value = vars(module).get(name)  # getattr would warn in deprecated namespaces
            known = names.get(id(value))
            if known is None or known[0] == module_name and name == getattr(value, "__name__", None):
                names[id(value)] = module_name, name
            if type(value).__module__.startswith(("numpy.lib", "scipy.stats")):
                names.setdefault(id(type(value)), (module_name, name))  # np.r_, scipy.stats.norm
    return names


def place_of(function):
    """The heading that a function is listed under, and its name there."""
    if isinstance(function, tuple):
        return ".".join(place_of(function[0])), function[1]
    if id(function) in first_names():
        return first_names()[id(function)]
    if hasattr(function, "__self__") and not isinstance(function.__self__, ModuleType | None):
        return ".".join(place_of(function.__self__)), function.__name__
    module = (getattr(function, "__module__", None) or "").split(".")
    public = module[: next((i for i, part in enumerate(module) if part.startswith("_")), None)]
    return ".".join(public).removesuffix(".mtrand"), getattr(function, "__qualname__", type(function).__name__)


def full_name(function):
    return ".".join(place_of(function))


def exists(function):
    """A rule that two classes share may name a method that only one has, or that it refuses for the other."""
    if not isinstance(function, tuple):
        return True
    kind, name = function
    if kind.__name__ == "rv_discrete" and name in ("ppf", "isf", "median", "interval", "entropy"):
        return False
    return any(hasattr(owner, name) for owner in (kind, *kind.__subclasses__()))


def functions_with_rules():
    """The keys of the table, less the rules that users of this process have added."""
    modules()
    built_in = {function for function, found in table.DEFINITIONS.items() if not isinstance(found.body, Primitive)}
    return {*filter(exists, built_in), *table.UFUNC_OPS}


def numpy_names_without_rules():
    ruled = functions_with_rules()
    return {
        f"{module_name}.{name}".removeprefix("numpy.")
        for module_name in NUMPY_MODULES
        for name in public_names(modules()[module_name])
        if callable(value := getattr(modules()[module_name], name)) and not {value, (value, "__call__")} & ruled
    }


def listed(names):
    return ", ".join(f"`{name}`" for name in sorted(names, key=lambda name: (name.lower(), name)))


def page():
    sections = defaultdict(set)
    for function in functions_with_rules():
        heading, name = place_of(function)
        if name in ("__call__", "__getitem__") and heading in ("numpy.vectorize", "numpy.r_", "numpy.c_"):
            heading, name = heading.split(".")
        if heading.startswith("pandas.core.indexing._"):
            heading, name = "pandas, stores through", heading.rpartition("_")[2].removesuffix("Indexer").lower()
        sections[heading].add(name)
    sections["scipy.stats, continuous distributions"] = {*CONTINUOUS}
    sections["scipy.stats, discrete distributions"] = {*DISCRETE}
    members = {name for name in dir(np.ndarray) if not name.startswith("_")}
    refused = {name for name in members - {*surface.METHODS, *surface.ATTRIBUTES} if name in surface.LOOKED_UP}
    refused -= {"shape", "dtype", "flags", "strides"}  # each engine's tracer has these
    sections["numpy.ndarray"] |= members - refused
    lacking = numpy_names_without_rules()
    reasons = {reason: lacking & {*names.split()} for reason, names in WITHOUT_A_RULE.items()}
    reasons["Members of `ndarray` that expose or change its memory: call them on `without_derivative(x)`"] = refused
    lines = [INTRODUCTION.format(versions=versions())]
    for library in ("numpy", "scipy", "pandas", None):
        lines += [f"## {library or 'Python'}\n", "| In | Count | Functions |", "|---|---|---|"]
        for heading in sorted(sections):
            if library is None or heading.startswith(library):
                names = sections.pop(heading)
                lines.append(f"| `{heading}` | {len(names)} | {listed(names)} |")
        lines.append("")
    lines += ["## NumPy names without a rule\n", "| Reason | Names |", "|---|---|"]
    lines += [f"| {reason} | {listed(names)} |" for reason, names in reasons.items() if names]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    if sys.argv[1:] == ["-"]:
        sys.stdout.write(page())
    else:
        Path(__file__).with_name("supported.md").write_text(page())
