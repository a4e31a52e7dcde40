"""A scene whose nodes are the same on a host and its guests."""
