"""The compiled world and `jit`. This is the only package that knows numba."""
