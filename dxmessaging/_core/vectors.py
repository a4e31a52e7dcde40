"""Knows the engine's vectors without importing the engine, or the codec's msgspec."""


def is_vector(cls: type) -> bool:
    """Whether it is one of Panda3D's vectors, points, colours, quaternions or planes."""
    return getattr(cls, "num_components", 0) in (2, 3, 4)
