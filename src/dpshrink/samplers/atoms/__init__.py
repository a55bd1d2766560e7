"""The atom sampler: Markov chains on G itself, over compressed data, at a cost that does not grow with n."""
