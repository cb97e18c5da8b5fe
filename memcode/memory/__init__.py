"""Notes, skills and souls, and the history of how they came to be."""
