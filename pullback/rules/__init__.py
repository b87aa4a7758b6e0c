"""The one table of rules. Importing this package loads the core; other families load on first use."""

from . import arithmetic, arrays, elementary, indexing, products, reductions, scalars, shaping

__all__ = ["arithmetic", "arrays", "elementary", "indexing", "products", "reductions", "scalars", "shaping"]
