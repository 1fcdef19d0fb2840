"""What a likelihood fit says with what certainty: intervals, tests and cautions."""
