"""The packages that the tests can do without."""

import importlib.util

OPTIONAL = """scipy llvmlite pandas matplotlib tqdm dask distributed sklearn mpmath hypothesis
    nbclient nbformat IPython pygments""".split()


def is_absent(module):
    package = (module or "").partition(".")[0]
    return package in OPTIONAL and importlib.util.find_spec(package) is None
