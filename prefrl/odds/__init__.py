"""The distribution of scores, and from it the chance that one action wins a comparison."""
