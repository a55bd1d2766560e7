"""What joins the dpshrink package to Snakemake, which the package itself does not import."""
