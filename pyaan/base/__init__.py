"""What both models share: the trained model's methods, its scores, settings and file."""
