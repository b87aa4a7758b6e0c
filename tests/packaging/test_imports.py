"""What imports what: between the packages, and at `import pullback`."""

import ast
import graphlib
from collections import defaultdict
from importlib.util import resolve_name
from pathlib import Path

import pullback as pb

PACKAGE = Path(pb.__file__).parent


def imported_by(node, package):
    """The full names that a module imports, when it is loaded or inside a function."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        source = resolve_name("." * node.level + (node.module or ""), package)
        yield from (f"{source}.{alias.name}" for alias in node.names)
    elif isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING"):
        for child in node.orelse:
            yield from imported_by(child, package)
    else:
        for child in ast.iter_child_nodes(node):
            yield from imported_by(child, package)


def package_of(name):
    """The innermost package that holds a name. A module at the top counts as one."""
    parts = name.split(".")[1:]
    if not parts or parts[0] in pb.__all__:
        return "__init__"
    return ".".join(parts[:2]) if len(parts) > 1 and PACKAGE.joinpath(*parts[:2], "__init__.py").exists() else parts[0]


def test_the_packages_have_no_cycle():
    needs = defaultdict(set)
    for file in PACKAGE.rglob("*.py"):
        parts = ["pullback", *file.relative_to(PACKAGE).with_suffix("").parts]
        importer = package_of(".".join(parts))
        for name in imported_by(ast.parse(file.read_text(encoding="utf-8")), ".".join(parts[:-1])):
            if name.partition(".")[0] == "pullback" and package_of(name) != importer:
                needs[importer].add(package_of(name))
    order = [*graphlib.TopologicalSorter(needs).static_order()]  # raises CycleError, which shows the cycle
    layers = ["rules", "compiler", "compiler.frontend", "compiler.calling", "native", "operators"]
    assert sorted(layers, key=order.index) == layers


def test_a_first_gradient_loads_neither_the_compiler_nor_an_extra(run_python):
    loaded = run_python("-c", "import sys, pullback as pb; pb.gradient(lambda x: x * x, 3.0); print(*sys.modules)")
    heavy = {"pullback.compiler", "pullback.native", "pullback.learn", "pullback.plot"}
    heavy |= {"scipy", "llvmlite", "pandas", "matplotlib", "dask", "tqdm"}
    assert "pullback.closures" in loaded.split()
    assert heavy & {*loaded.split()} == set()
