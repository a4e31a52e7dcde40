"""Saves what is spawned, and builds it again."""
