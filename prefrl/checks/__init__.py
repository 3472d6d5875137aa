"""The conformance suite. Its public face is `prefrl.testing`.

A check is a function of a component that raises AssertionError, and may return a remark.
"""
