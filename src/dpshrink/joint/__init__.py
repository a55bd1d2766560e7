"""Several outcomes for each unit: z_i ~ N(μ_i, S_i R S_i), where S_i holds the se and R is their correlation."""
