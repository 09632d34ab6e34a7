"""Measures guards that share a store. Each part is a module."""
