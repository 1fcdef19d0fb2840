"""The rest of the R package's namespace."""
