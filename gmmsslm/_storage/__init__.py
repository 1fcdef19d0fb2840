"""Saving fits as JSON files: the writer, and a reader for each version of the format."""
