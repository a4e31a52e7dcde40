"""What a game is given from outside, which a replay must repeat."""
