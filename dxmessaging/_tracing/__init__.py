"""What lets a bus be watched."""
