"""LLVM: from text to machine code in memory."""

import ctypes
import functools
import re
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from ...compiler.ir import CannotStage
from . import interpreter

_PASSES = ("always_inliner", "sroa", "simplify_cfg", "loop_rotate", "aggressive_dce", "global_dead_code_eliminate")


class Target(NamedTuple):
    triple: str
    cpu: str
    features: str

    @property
    def width(self) -> int:
        """Doubles in a vector. A narrower machine gets four too, as two registers."""
        return 8 if "+avx512f" in self.features else 4


def _unavailable(reason: str) -> CannotStage:
    return CannotStage(f'Machine code cannot run here, though engine="source" can: {reason}.')


@functools.cache
def host() -> Target:
    if not interpreter.has_known_layout():
        raise _unavailable("it needs 64-bit CPython, and NumPy's usual layout of an array")
    try:
        llvm.check_jit_execution()
    except OSError:
        raise _unavailable("this system forbids executable memory") from None
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot tell on every system; the processor's name then implies them
        features = ""
    return Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


def _target_machine(target: Target) -> Any:
    return llvm.Target.from_triple(target.triple).create_target_machine(target.cpu, target.features, opt=1, jit=True)


# One that has generated code holds 750 kB, so all programs share it. An engine owns another, which stays unused.
_generator = functools.cache(_target_machine)


def object_code(text: str, target: Target) -> bytes:
    """The text is simplified and vectorised already. LLVM's usual passes would double the time, for no gain."""
    generator = _generator(target)
    # Types and constants are freed only with their context, which must outlive the module.
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.triple, module.data_layout = target.triple, str(generator.target_data)
        module.verify()
        passes = llvm.create_new_module_pass_manager()
        for name in _PASSES:
            getattr(passes, f"add_{name}_pass")()
        passes.run(module, llvm.create_pass_builder(generator, llvm.create_pipeline_tuning_options()))
        # llvmlite's `close` calls the empty `_dispose` of another base class, which would leak 100 kB for each program.
        llvm.NewPassManager._dispose(passes)
        passes.detach()
        return generator.emit_object(module)  # type: ignore[no-any-return]


def loaded(text: str, target: Target) -> Any:
    """An engine that holds the machine code for as long as it lives."""
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine(target))
    for name in re.findall(r"^declare .* @(\w+)\(", text, re.MULTILINE):  # which leaves out LLVM's intrinsics
        if name.startswith("Py"):
            llvm.add_symbol(name, ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value)
        elif llvm.address_of_symbol(name) is None:  # LLVM would end the process
            raise _unavailable(f"the C library has no `{name}`")
    engine.add_object_file(llvm.ObjectFileRef.from_data(object_code(text, target)))
    engine.finalize_object()
    return engine


def builtin_function(text: str, target: Target, kept: Any) -> Any:
    """The module's function `entry`. Its machine code and `kept` are freed with it."""
    engine = loaded(text, target)
    return interpreter.builtin(engine.get_function_address("entry"), (engine, kept))
