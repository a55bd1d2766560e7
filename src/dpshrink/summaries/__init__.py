"""What a learned prior implies for units that all share it."""
