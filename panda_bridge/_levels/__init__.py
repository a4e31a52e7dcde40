"""Components from a level's tags."""
