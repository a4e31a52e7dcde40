"""Puts back the files that a replayed game changes."""
