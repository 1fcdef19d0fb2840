"""The definitions and array functions that all models have in common.

These are the description of a model (`Spec`), batches of samples, posterior probabilities,
Newton's method for logistic regressions, and the protocols `Rule`, `Family` and `LabelModel`.

The shapes of arrays use these symbols:

- n rows (observations), p features and g classes;
- S samples, which are data sets that are fitted side by side;
- B independent problems, such as the runs from several starting values on those samples;
- s entries in θ, the parameters of the classes;
- r entries in ξ, the parameters of the missingness mechanism.

The rows of a data set lie along the last axis, and the problems along the first, so that data
have the shape (B, p, n). Scores and posterior probabilities have the classes first: (g, B, n).
"""
