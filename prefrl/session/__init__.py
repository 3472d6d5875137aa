"""A person as the oracle: ask and tell, undo, and resuming."""
