"""Simulation studies: config, seeds, records and summaries."""
