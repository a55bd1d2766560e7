"""The figures and tables of the studies."""
