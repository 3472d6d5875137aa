"""Finds plugins, and turns specs such as `bsad:batch_size=16` into components and back."""
