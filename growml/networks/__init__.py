"""Architectures as data, the modules built from them, and the growth operation."""
