"""LLVM: from text to machine code, and from that to a function that Python calls with no foreign-function layer."""

import ctypes
import functools
import re
import weakref
from typing import Any, NamedTuple

import llvmlite.binding as llvm

_PASSES = ("always_inliner", "sroa", "simplify_cfg", "loop_rotate", "aggressive_dce", "global_dead_code_eliminate")
_FASTCALL = 0x80


class Target(NamedTuple):
    triple: str
    cpu: str
    features: str

    @property
    def width(self) -> int:
        """Doubles in a vector. A narrower machine gets four too, as two registers."""
        return 8 if "+avx512f" in self.features else 4


@functools.cache
def host() -> Target:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())


def optimised(text: str, target: Target, context: Any = None) -> tuple[Any, Any]:
    """The module and its target machine.

    The text is simplified and vectorised already. LLVM's usual passes would double the time to compile, for no gain.
    """
    machine = llvm.Target.from_triple(target.triple).create_target_machine(target.cpu, target.features, opt=1, jit=True)
    module = llvm.parse_assembly(text, context)
    module.triple, module.data_layout = target.triple, str(machine.target_data)
    module.verify()
    passes = llvm.create_new_module_pass_manager()
    for name in _PASSES:
        getattr(passes, f"add_{name}_pass")()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    # llvmlite's `close` calls the empty `_dispose` of another base class, which would leak 100 kB for each program.
    llvm.NewPassManager._dispose(passes)
    passes.detach()
    return module, machine


class _MethodDefinition(ctypes.Structure):
    _fields_ = [("name", ctypes.c_char_p), ("code", ctypes.c_void_p), ("flags", ctypes.c_int), ("doc", ctypes.c_char_p)]


_new_function = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)


def loaded(text: str, target: Target) -> tuple[Any, Any]:
    """An engine with the machine code, and a context of its own, so that its types and constants are freed too."""
    context = llvm.create_context()
    module, machine = optimised(text, target, context)
    for name in set(re.findall(r"@(Py\w+)", text)):
        llvm.add_symbol(name, ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value)
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    return engine, context


def builtin_function(text: str, target: Target, kept: Any) -> Any:
    """The module's function `entry`. It holds its machine code and `kept`, which are freed with it."""
    engine, context = loaded(text, target)
    definition = _MethodDefinition(b"compiled", engine.get_function_address("entry"), _FASTCALL, None)
    weakref.finalize(definition, _dispose, engine, context).atexit = False
    return _new_function(ctypes.addressof(definition), (definition, kept), None)


def _dispose(engine: Any, context: Any) -> None:
    """In this order, which the garbage collector would not keep."""
    engine.close()
    context.close()
