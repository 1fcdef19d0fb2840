"""The functions that take any kind of fitted model, such as `predict`, `summary` and `update`."""
