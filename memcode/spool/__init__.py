"""Tasks and replies, as files that move between folders."""
