"""Turns the engine's calls into changes of life."""
