"""Composing the four parts, making one run, and evaluating its policy."""
