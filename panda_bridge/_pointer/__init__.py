"""The mouse, as messages for what is under it."""
