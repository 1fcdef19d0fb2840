"""The recipes, the results that they make, and the functions that call them."""
