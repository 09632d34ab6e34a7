"""Measures what checkpoints and `backspin guard` cost. Each part is a module."""
