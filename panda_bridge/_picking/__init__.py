"""Finds what the renderer draws at a place on the screen."""
