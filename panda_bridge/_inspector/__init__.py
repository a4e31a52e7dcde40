"""The in-game inspector."""
