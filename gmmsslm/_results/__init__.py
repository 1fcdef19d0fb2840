"""What a fitted classifier is: its protocols, its parameters, and its summary."""
