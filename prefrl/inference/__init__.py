"""Likelihoods of answers, and diagnostics of the raters who gave them."""
