"""Comparing models over scenes and seeds, on identical splits."""
