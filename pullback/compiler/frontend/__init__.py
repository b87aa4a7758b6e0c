"""The front end: an evaluator that runs a function's syntax tree on staged values, folding what is known."""
