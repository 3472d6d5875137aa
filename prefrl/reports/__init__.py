"""Pages with figures: the explanation of a policy, and the report on a sweep."""
