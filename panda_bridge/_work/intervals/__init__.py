"""Intervals and sounds, as work that a component owns."""
