"""Owned work in a file."""
