"""The home folder: its paths, its records, and Changes committed to git."""
