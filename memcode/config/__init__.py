"""What the owner decides: settings and secrets."""
