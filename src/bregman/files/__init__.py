"""Reading and writing: tables as people save them, and the one format for saved state."""
