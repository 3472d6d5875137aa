"""Gymnasium environments in and out. Only `components` can be imported without Gymnasium."""
