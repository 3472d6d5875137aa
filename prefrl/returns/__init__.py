"""The distribution of a table's returns, and the chance that one action wins a comparison."""
