"""Maximum likelihood estimation and its precision, computed on arrays alone.

`search` chooses among runs of `newton`, which maximises the function of `objective` from the
starting values of `starts`. `votes` repeats that search while it estimates the raters.
`information`, `rater_information` and `profile` measure the precision of the estimates.
`likelihoods` evaluates a finished fit. `discriminants` fits LDA and the nearest mean classifier.
"""
