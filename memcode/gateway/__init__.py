"""The long-running process, and the runner of tasks."""
