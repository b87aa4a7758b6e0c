"""Whether memory stays flat."""

import gc
import tracemalloc


def growth_over(action, count):
    """The bytes that stay allocated by `count` turns of `action`, after the first tenth."""
    tracemalloc.start()
    try:
        sizes = []
        for turns in (range(count // 10), range(count // 10, count)):
            for turn in turns:
                action(turn)
            gc.collect()
            sizes.append(tracemalloc.get_traced_memory()[0])
        return sizes[1] - sizes[0]
    finally:
        tracemalloc.stop()
