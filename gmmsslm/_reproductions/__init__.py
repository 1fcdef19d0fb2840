"""Published results, recomputed with the public functions."""
