"""Scenes, labels, splits and windows. Nothing here imports torch."""
