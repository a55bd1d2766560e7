"""The options of `dpshrink fit`, for the command line and the config alike. Nothing here is slow to import."""
