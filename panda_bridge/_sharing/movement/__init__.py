"""Poses: how they are read, packed, timed and drawn."""
