"""The engine that runs the user's Python and records a pullback for each operation."""
