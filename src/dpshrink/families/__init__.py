"""The kinds of observation: one file for each likelihood."""
