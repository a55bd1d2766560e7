"""The processes that compute replicates, in Python and in R."""
