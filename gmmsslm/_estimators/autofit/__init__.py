"""`autofit`: its candidates, their weights, and their average."""
