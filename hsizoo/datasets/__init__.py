"""The public benchmark scenes."""
