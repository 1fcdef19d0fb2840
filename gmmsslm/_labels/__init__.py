"""Models of how the observed labels arise from the posterior probabilities of the classes.

Each missingness mechanism is a `LabelModel`, and ``table.py`` lists them by name. ``raters.py``
models the votes of several raters, which take the place of a mechanism.
"""
