"""What a game is given from outside, which a replay must give it again."""
