"""What users call: the operators, the decorators and the combinators, and the choice of engine."""
