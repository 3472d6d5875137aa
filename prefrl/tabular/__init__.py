"""Sparse tables, exact planning and evaluation."""
