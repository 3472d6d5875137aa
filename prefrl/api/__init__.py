"""The entry points for Python programs."""
