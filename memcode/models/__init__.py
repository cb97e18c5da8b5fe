"""Which model answers, what it costs, and how to speak to it."""
