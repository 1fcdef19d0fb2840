"""Tables, labels and arguments, checked once and turned into arrays."""
