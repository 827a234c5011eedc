"""Model and statistics files."""
