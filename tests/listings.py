"""Running the text of `pb.source`. This file imports only NumPy, so a fresh interpreter can use it."""

import numpy as np


def function_in(text):
    """The last function that the text defines."""
    space = {}
    exec(text, space)
    return space[text.rpartition("\ndef ")[2].partition("(")[0]]


def leaves(tree):
    if isinstance(tree, dict):
        return leaves(list(tree.values()))
    if isinstance(tree, list | tuple):
        return [leaf for part in tree for leaf in leaves(part)]
    return [] if tree is None else [np.asarray(tree)]


def value_and_derivative(text, args, seed, mode, form):
    """For a text that differentiates the first argument alone."""
    function = function_in(text)
    if form == "pullback":
        value, linear = function(*args)
        return value, linear(seed)
    return (function(*args, seed) if mode == "reverse" else function(seed, *args))[::-1]
