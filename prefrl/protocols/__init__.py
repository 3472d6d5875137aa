"""What the four parts of a run promise, and the worlds in which they meet."""
