"""Peaks. SciPy decides where they are; their heights have derivatives."""

from typing import Any

import numpy as np

from ..indexing import getitem
from ..op import Array
from ..table import defines, discrete, on_values
from .common import double
from .library import signal

discrete(signal.argrelextrema, signal.argrelmax, signal.argrelmin)


@defines(signal.find_peaks)
def find_peaks(
    x: Array, height: Any = None, threshold: Any = None, distance: Any = None, prominence: Any = None
) -> tuple[Array, dict[str, Array]]:
    x = double(x)
    peaks, found = on_values(signal.find_peaks)(x, height, threshold, distance, prominence)

    def at(places: Array) -> Array:
        return getitem(x, index=places)

    if height is not None:
        found["peak_heights"] = at(peaks)
    if threshold is not None:
        found.update(left_thresholds=at(peaks) - at(peaks - 1), right_thresholds=at(peaks) - at(peaks + 1))
    if prominence is not None:
        found["prominences"] = at(peaks) - np.maximum(at(found["left_bases"]), at(found["right_bases"]))
    return peaks, found
