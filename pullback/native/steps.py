"""The operations that only native code has."""

import numpy as np

from ..rules.op import Op

PAD = Op("pad", lambda x, index, shape: None, "discrete")  # (x), index: zeros, with x at that index
RESERVE = Op("reserve", lambda tape: None, "discrete")  # (tape): cells that make up the tape's next record
EXPORT = Op("export", np.array, "closure", role="plumbing")  # (x): a copy that Python owns
