"""Who may do what, and how much may be spent."""
