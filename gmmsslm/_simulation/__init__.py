"""What a known model implies: efficiencies, true errors and power."""
