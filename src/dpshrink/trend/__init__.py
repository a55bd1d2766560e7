"""A prior that differs between units, by their covariates and their precision. `search.py` is the place to start."""
