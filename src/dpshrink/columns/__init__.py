"""From a table's columns to observations: which columns to take, whether they are what they seem, and their se."""
