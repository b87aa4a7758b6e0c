"""From IR to machine code: fusion, LLVM lowering, vector mathematics, and calling the result."""
