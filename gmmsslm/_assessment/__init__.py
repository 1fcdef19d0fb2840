"""How good a classifier is, on rows that it has not seen."""
