"""What keeps the manual current: see docs/regenerate.py."""
