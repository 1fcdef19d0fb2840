"""Statistical inference from a fit: confidence intervals, tests and checks of the model."""
