"""Folds, the one loop over them, simulated replicates, and the runner."""
