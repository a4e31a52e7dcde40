"""A tower defence that is played with the mouse alone."""
