"""The threads that help with large kernels.

A kernel comes in numbered parts. The caller works through all of them, and helpers take what they reach first, so a
helper that is asleep, late or absent costs nothing. Helpers run only machine code, and need no GIL.
"""

import atexit
import contextlib
import ctypes
import functools
import os
import re
import threading

import llvmlite.binding as llvm

from .llvm import machine
from .llvm.interpreter import POLLING

SHARE = "pullback_share"  # i32 (task, frame, parts): nonzero if Python raised an exception meanwhile
LIMIT_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
MAX_THREADS = 32
_SPINS = 8192  # a helper looks for the next kernel this often before it sleeps, which takes about 0.1 ms

# The low half of the job's state counts the helpers that are inside. While more may enter, the high half is the
# kernel's serial number, with the sign bit set.
# Each thread has a seat, on cache lines of its own: the next part of its own range, whether it sleeps, and its lock.
_RUNTIME = """
%Seat = type { i64, [15 x i64], i64, ptr, [14 x i64] }
@seats = internal global [MAX_THREADS x %Seat] zeroinitializer, align 128
@job = global { i64, ptr, ptr, i64, i64 } zeroinitializer, align 128  ; state, task, frame, parts, seats in use
@busy = global i64 0, align 128
@serial = internal global i64 0
@threads = global i64 1, align 128
@stand_by = global i64 0  ; 1 while the caller would rather work alone

declare i64 @llvm.umin.i64(i64, i64)
declare ptr @PyThread_allocate_lock()
declare i32 @PyThread_acquire_lock_timed(ptr, i64, i32)
declare void @PyThread_release_lock(ptr)
declare void @PyThread_free_lock(ptr)
declare i32 @YIELD()

; Now and then it gives way, because the thread that it waits for may be waiting for this very core.
define internal i64 @spin(i64 %spins) {
  PAUSE
  %more = add i64 %spins, 1
  %phase = urem i64 %more, 256
  %gives_way = icmp eq i64 %phase, 0
  br i1 %gives_way, label %yield, label %done
yield:
  %ignored = call i32 @YIELD()
  br label %done
done:
  ret i64 %more
}

; Each thread begins with its own range, so that from kernel to kernel it meets the data that it has in its cache.
define internal i32 @take_parts(i64 %own) {
start:
  %task = load ptr, ptr getelementptr (i64, ptr @job, i64 1)
  %frame = load ptr, ptr getelementptr (i64, ptr @job, i64 2)
  %seats = load i64, ptr getelementptr (i64, ptr @job, i64 4)
  %is_caller = icmp eq i64 %own, 0
  br label %range
range:
  %seat = phi i64 [%own, %start], [%following, %exhausted]
  %after = add i64 %seat, 1
  %next = getelementptr %Seat, ptr @seats, i64 %seat
  br label %claim
claim:
  %part = atomicrmw add ptr %next, i64 1 monotonic
  %parts = load atomic i64, ptr getelementptr (i64, ptr @job, i64 3) monotonic, align 8
  %scaled = mul i64 %parts, %after
  %end = udiv i64 %scaled, %seats
  %is_free = icmp ult i64 %part, %end
  br i1 %is_free, label %run, label %exhausted
run:
  call void %task(ptr %frame, i64 %part)
  br i1 %is_caller, label %poll, label %claim
poll:
  %raised = call i32 @poll()
  %goes_on = icmp eq i32 %raised, 0
  br i1 %goes_on, label %claim, label %abandon
abandon:
  store atomic i64 0, ptr getelementptr (i64, ptr @job, i64 3) monotonic, align 8
  ret i32 %raised
exhausted:
  %following = urem i64 %after, %seats
  %is_last = icmp eq i64 %following, %own
  br i1 %is_last, label %done, label %range
done:
  ret i32 0
}

define void @wake(i64 %seat) {
  %flag = getelementptr %Seat, ptr @seats, i64 %seat, i32 2
  %seems_asleep = load atomic i64, ptr %flag monotonic, align 8
  %is_awake = icmp eq i64 %seems_asleep, 0
  br i1 %is_awake, label %done, label %claim
claim:
  %was = atomicrmw xchg ptr %flag, i64 0 acquire
  %is_late = icmp eq i64 %was, 0
  br i1 %is_late, label %done, label %release
release:
  %held = getelementptr %Seat, ptr @seats, i64 %seat, i32 3
  %lock = load ptr, ptr %held
  call void @PyThread_release_lock(ptr %lock)
  br label %done
done:
  ret void
}

define i32 @share(ptr %task, ptr %frame, i64 %parts) {
start:
  %threads = load atomic i64, ptr @threads monotonic, align 8
  %seats = call i64 @llvm.umin.i64(i64 %threads, i64 %parts)
  %are_several = icmp ugt i64 %seats, 1
  %stand_by = load i64, ptr @stand_by
  %are_wanted = icmp eq i64 %stand_by, 0
  %has_help = and i1 %are_several, %are_wanted
  br i1 %has_help, label %reserve, label %alone
reserve:
  %was_busy = atomicrmw xchg ptr @busy, i64 1 acquire
  %is_ours = icmp eq i64 %was_busy, 0
  br i1 %is_ours, label %deal, label %alone
alone:
  %part = phi i64 [0, %start], [0, %reserve], [%next_part, %alone]
  call void %task(ptr %frame, i64 %part)
  %raised = call i32 @poll()
  %next_part = add i64 %part, 1
  %has_more = icmp ult i64 %next_part, %parts
  %is_well = icmp eq i32 %raised, 0
  %goes_on = and i1 %has_more, %is_well
  br i1 %goes_on, label %alone, label %done_alone
done_alone:
  ret i32 %raised
deal:
  %seat = phi i64 [0, %reserve], [%next_seat, %deal]
  %scaled = mul i64 %parts, %seat
  %first = udiv i64 %scaled, %seats
  %counter = getelementptr %Seat, ptr @seats, i64 %seat
  store i64 %first, ptr %counter
  %next_seat = add i64 %seat, 1
  %is_dealt = icmp eq i64 %next_seat, %seats
  br i1 %is_dealt, label %open, label %deal
open:
  store ptr %task, ptr getelementptr (i64, ptr @job, i64 1)
  store ptr %frame, ptr getelementptr (i64, ptr @job, i64 2)
  store i64 %parts, ptr getelementptr (i64, ptr @job, i64 3)
  store i64 %seats, ptr getelementptr (i64, ptr @job, i64 4)
  %before = load i64, ptr @serial
  %serial = add i64 %before, 4294967296
  store i64 %serial, ptr @serial
  %state = or i64 %serial, -9223372036854775808
  store atomic i64 %state, ptr @job release, align 8
  br label %rouse
rouse:
  %helper = phi i64 [1, %open], [%next_helper, %rouse]
  call void @wake(i64 %helper)
  %next_helper = add i64 %helper, 1
  %are_awake = icmp eq i64 %next_helper, %seats
  br i1 %are_awake, label %work, label %rouse
work:
  %status = call i32 @take_parts(i64 0)
  %closed = atomicrmw and ptr @job, i64 4294967295 acq_rel
  br label %wait
wait:
  %spins = phi i64 [0, %work], [%more_spins, %spin]
  %inside = load atomic i64, ptr @job acquire, align 8
  %is_empty = icmp eq i64 %inside, 0
  br i1 %is_empty, label %done, label %spin
spin:
  %more_spins = call i64 @spin(i64 %spins)
  br label %wait
done:
  store atomic i64 0, ptr @busy release, align 8
  ret i32 %status
}

; Returns when @threads no longer includes the seat.
define void @serve(i64 %seat) {
start:
  %flag = getelementptr %Seat, ptr @seats, i64 %seat, i32 2
  %held = getelementptr %Seat, ptr @seats, i64 %seat, i32 3
  %lock = call ptr @PyThread_allocate_lock()
  %taken = call i32 @PyThread_acquire_lock_timed(ptr %lock, i64 0, i32 0)
  store ptr %lock, ptr %held
  br label %look
look:
  %last = phi i64 [0, %start], [%last, %spin], [%serial, %leave], [%last, %sleep]
  %spins = phi i64 [0, %start], [%more_spins, %spin], [0, %leave], [0, %sleep]
  %state = load atomic i64, ptr @job monotonic, align 8
  %serial = lshr i64 %state, 32
  %is_open = icmp slt i64 %state, 0
  %is_new = icmp ne i64 %serial, %last
  %has_work = and i1 %is_open, %is_new
  br i1 %has_work, label %enter, label %spin
enter:
  %with_us = add i64 %state, 1
  %attempt = cmpxchg ptr @job, i64 %state, i64 %with_us acquire monotonic
  %is_inside = extractvalue { i64, i1 } %attempt, 1
  br i1 %is_inside, label %inside, label %spin
inside:
  %seats = load i64, ptr getelementptr (i64, ptr @job, i64 4)
  %is_wanted = icmp ult i64 %seat, %seats
  br i1 %is_wanted, label %work, label %leave
work:
  %status = call i32 @take_parts(i64 %seat)
  br label %leave
leave:
  %others = atomicrmw sub ptr @job, i64 1 release
  br label %look
spin:
  %more_spins = call i64 @spin(i64 %spins)
  %is_patient = icmp ult i64 %spins, SPINS
  br i1 %is_patient, label %look, label %idle
idle:
  %threads = load atomic i64, ptr @threads monotonic, align 8
  %stays = icmp ult i64 %seat, %threads
  br i1 %stays, label %sleep, label %done
sleep:
  store atomic i64 1, ptr %flag release, align 8
  %woken = call i32 @PyThread_acquire_lock_timed(ptr %lock, i64 -1, i32 0)
  br label %look
done:
  call void @PyThread_release_lock(ptr %lock)
  call void @PyThread_free_lock(ptr %lock)
  ret void
}
"""


def runtime(target: machine.Target) -> str:
    settings = {
        "PAUSE": "call void @llvm.x86.sse2.pause()" if target.triple.startswith("x86") else "",
        "YIELD": "SwitchToThread" if "windows" in target.triple else "sched_yield",
        "SPINS": _SPINS,
        "MAX_THREADS": MAX_THREADS,
    }
    return "\n".join([re.sub("|".join(settings), lambda name: str(settings[name[0]]), _RUNTIME), *POLLING.values()])


def allowed_threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    settings = (os.environ.get(name, "").partition(",")[0].strip() for name in LIMIT_VARIABLES)
    return min(cores, MAX_THREADS, *(int(text) for text in settings if text.isdecimal() and int(text)))


class Helpers:
    """They start at the first call that can use them, and stop before a fork, which threads do not survive."""

    def __init__(self) -> None:
        self._engine = machine.loaded(runtime(machine.host()), machine.host())
        llvm.add_symbol(SHARE, self._engine.get_function_address("share"))
        self._serve, self._wake = (
            ctypes.CFUNCTYPE(None, ctypes.c_int64)(self._engine.get_function_address(name))
            for name in ("serve", "wake")
        )
        self._count, self.stand_by, self._job, self._busy = (
            ctypes.c_int64.from_address(self._engine.get_global_value_address(name))
            for name in ("threads", "stand_by", "job", "busy")
        )
        self._threads: list[threading.Thread] = []
        self._changing = threading.RLock()
        self.are_started = False
        atexit.register(self.stop)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self.stop, after_in_child=self._forked)

    def start(self) -> None:
        with self._changing:
            if not self.are_started:
                self.are_started, self._count.value = True, allowed_threads()
                with contextlib.suppress(RuntimeError):  # the system allows no more threads, or Python is exiting
                    for seat in range(1, self._count.value):
                        thread = threading.Thread(target=self._serve, args=[seat], name=f"pullback-{seat}", daemon=True)
                        thread.start()
                        self._threads.append(thread)

    def stop(self) -> None:
        with self._changing:
            self._count.value = 1
            for seat, thread in enumerate(self._threads, 1):
                while thread.is_alive():
                    self._wake(seat)
                    thread.join(0.001)
            self._threads, self.are_started = [], False

    def _forked(self) -> None:
        """Another thread, which is now gone, may have held the lock or been in the middle of a kernel."""
        self._changing = threading.RLock()
        self._job.value = self._busy.value = self.stand_by.value = 0
        self.stop()


helpers = functools.cache(Helpers)
