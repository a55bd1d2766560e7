"""The estimators: each takes estimates and standard errors, and returns a `Fit`."""
