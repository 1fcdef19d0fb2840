"""Families of classes: the models that turn a row's features into one score for each class.

For a family with a density, the score of class k is a_k(y) = log π_k + log f_k(y). In every family
the posterior probabilities are the softmax of the scores. ``table.py`` lists the families by name.
"""
