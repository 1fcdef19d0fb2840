"""Label models, a file each: how the recorded labels depend on the posteriors."""
