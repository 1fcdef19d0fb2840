"""Functions of any result: predict, summarise, tabulate, update, bootstrap, publish."""
