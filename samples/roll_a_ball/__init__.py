"""Roll-a-ball. No behaviour holds a reference to another. Start reading at `game.py`."""
