"""What each section of the panel lists, as rows."""
