"""The one objective, its optimiser, starts and covariances, on arrays."""
