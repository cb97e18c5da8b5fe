"""Conversations and their step logs."""
