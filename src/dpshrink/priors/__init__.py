"""Distributions of the true values, and the priors on those."""
