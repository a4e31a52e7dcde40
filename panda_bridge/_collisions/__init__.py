"""Collision messages, from a traverser or from Bullet."""
