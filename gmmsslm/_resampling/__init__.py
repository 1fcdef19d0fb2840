"""The machinery of cross-validation and simulation: folds, refits, seeds and worker processes."""
