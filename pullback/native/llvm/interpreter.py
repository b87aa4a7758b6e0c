"""What machine code assumes of CPython and NumPy: where an array's fields are, and how to be called and interrupted."""

import ctypes
import sys
import threading
import weakref
from ctypes import c_char_p, c_int, c_ssize_t, c_void_p, py_object
from typing import Any

import numpy as np


class _Array(ctypes.Structure):
    """The beginning of NumPy's PyArrayObject. The head is longer in some builds of Python."""

    _fields_ = [
        ("head", ctypes.c_byte * object.__basicsize__),
        ("data", c_void_p),
        ("nd", c_int),
        *((name, c_void_p) for name in ("dimensions", "strides", "base", "descr")),
        ("flags", c_int),
    ]


class _MethodDefinition(ctypes.Structure):
    _fields_ = [("name", c_char_p), ("code", c_void_p), ("flags", c_int), ("doc", c_char_p)]


DATA, FLAGS = _Array.data.offset, _Array.flags.offset
DENSE = 0x101  # the flags of an array that is aligned and in C order
_FASTCALL, _WRITABLE = 0x80, 0x200
_NAME = b"compiled"


def has_known_layout() -> bool:
    if sys.implementation.name != "cpython" or ctypes.sizeof(c_void_p) != 8:
        return False
    dense = np.zeros(4)
    return all(
        (fields := _Array.from_address(id(array))).data == array.ctypes.data
        and (fields.flags & DENSE == DENSE) == (array is dense)
        for array in (dense, dense[1::2], np.ndarray(2, float, dense, 1))
    )


def _c_function(name: str, result: Any, *parameters: Any) -> Any:
    """Unlike `ctypes.pythonapi.name`, its types are not shared with other libraries."""
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


_new_function = _c_function("PyCFunction_NewEx", py_object, c_void_p, py_object, c_void_p)
_view_of_memory = _c_function("PyMemoryView_FromMemory", py_object, c_void_p, c_ssize_t, c_int)
free = _c_function("PyMem_RawFree", None, c_void_p)


def memory_at(address: int, size: int) -> Any:
    return _view_of_memory(address, size, _WRITABLE)


def builtin(address: int, kept: Any) -> Any:
    """Machine code as a function that Python calls with no foreign-function layer. `kept` lives as long as it does."""
    # Python reads the definition until the function's very end. The garbage collector would free the members of a
    # cycle in any order, and before their finalizers have run; but it leaves an array alone.
    definition = np.frombuffer(bytes(_MethodDefinition(_NAME, address, _FASTCALL, None)), np.uint8)
    weakref.finalize(definition, [kept].clear).atexit = False
    return _new_function(definition.ctypes.data, definition, None)


def _give_way() -> None:
    """On entering any function, Python hands the GIL to a thread that has waited for it."""


# `poll` is nonzero if Python raised an exception. Only the main thread handles signals, so any other must let it run.
_LONG = f"i{8 * ctypes.sizeof(ctypes.c_ulong)}"
_POLL = f"""
define internal i32 @poll() noinline {{
  %thread = call {_LONG} @PyThread_get_thread_ident()
  %is_main = icmp eq {_LONG} %thread, {threading.main_thread().ident}
  br i1 %is_main, label %handle_signals, label %give_way
handle_signals:
  %status = call i32 @PyErr_CheckSignals()
  ret i32 %status
give_way:
  %result = call ptr @PyObject_CallNoArgs(ptr inttoptr (i64 {id(_give_way)} to ptr))
  call void @Py_DecRef(ptr %result)
  %has_raised = icmp eq ptr %result, null
  %raised = zext i1 %has_raised to i32
  ret i32 %raised
}}
declare {_LONG} @PyThread_get_thread_ident()
declare i32 @PyErr_CheckSignals()
declare ptr @PyObject_CallNoArgs(ptr)
"""
POLLING = {"poll": _POLL, "Py_DecRef": "declare void @Py_DecRef(ptr)"}  # parts of a module, by name
