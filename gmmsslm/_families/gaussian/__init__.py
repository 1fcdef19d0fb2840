"""The fast path of plain Gaussian classes, whose scores are linear in natural parameters."""
