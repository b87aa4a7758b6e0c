"""From a call of an operator to a program, and from that to a function that takes such calls."""
