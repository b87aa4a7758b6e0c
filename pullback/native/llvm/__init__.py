"""Writing LLVM text, making machine code of it, and calling that from Python."""
