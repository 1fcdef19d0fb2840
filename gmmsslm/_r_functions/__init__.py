"""The functions of the R package that work on given parameters, under their R names."""
