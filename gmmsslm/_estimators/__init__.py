"""The functions that fit a classifier, each with its recipe and its kind of result."""
