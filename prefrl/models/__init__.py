"""What outlives a run: its settings, its result, its policy and its reward model."""
