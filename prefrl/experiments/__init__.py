"""Composing, running, storing and reporting."""
