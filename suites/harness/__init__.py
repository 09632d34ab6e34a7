"""Runs each case of a suite natively, recorded and replayed, and counts those that agree."""
