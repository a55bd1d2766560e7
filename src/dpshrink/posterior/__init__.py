"""What a fit says about every unit."""
