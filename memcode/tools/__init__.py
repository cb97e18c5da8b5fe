"""Work in projects and on the web."""
