"""Table files: reading them without changing a cell, and writing them back."""
