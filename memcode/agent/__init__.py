"""The turn loop, and the commands that steer a conversation."""
