"""What a game does, which a replay compares."""
