"""Families of classes, a file each: how rows become class scores."""
