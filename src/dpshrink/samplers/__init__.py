"""Markov chains for the Dirichlet-process posterior."""
