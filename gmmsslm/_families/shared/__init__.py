"""The bases and parts that families are built from."""
