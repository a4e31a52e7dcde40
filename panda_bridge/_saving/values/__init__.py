"""Attributes and arguments as plain data, and back."""
