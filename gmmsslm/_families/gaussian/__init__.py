"""A fast implementation of Gaussian classes, whose scores are linear in the natural parameters.

``natural.py`` and ``diagonal.py`` define the natural parameters, ``terms.py`` computes sums over
the rows, and ``family.py`` puts these together into the derivatives of the objective.
"""
