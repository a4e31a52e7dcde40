"""Fits an old file to a game that has changed since."""
