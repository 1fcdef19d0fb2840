"""What every model shares: the `Spec`, samples, posteriors and the three protocols."""
