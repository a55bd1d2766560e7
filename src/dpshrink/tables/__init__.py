"""Shrinking the estimates in a table file."""
