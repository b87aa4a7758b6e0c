"""For the handlers of foreign operands: the operator that each in-place one applies."""

import operator

OPERATOR_OF_IN_PLACE = {
    getattr(operator, f"i{name}"): getattr(operator, name)
    for name in "add sub mul truediv floordiv mod pow matmul".split()
}
