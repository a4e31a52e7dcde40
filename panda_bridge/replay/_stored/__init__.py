"""The replay file, and what it holds."""
