"""Classifying whole scenes, tile by tile."""
