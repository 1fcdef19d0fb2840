"""What can stand around any family: powers of the features, and factors."""
