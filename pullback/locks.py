"""Locks that a forked process does not inherit in another thread's hands."""

import os
import threading


def fork_safe_lock() -> "threading.RLock":
    """A fork waits for its holder, so that the child finds no work half done. It takes the latest made first."""
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock
