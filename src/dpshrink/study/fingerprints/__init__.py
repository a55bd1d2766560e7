"""What a result depends on, so that it is computed again when that changes."""
