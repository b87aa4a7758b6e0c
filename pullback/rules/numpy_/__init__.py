"""NumPy beyond the core. Every module here loads at the first look-up that misses."""
