"""Numerical building blocks that the estimators share."""
