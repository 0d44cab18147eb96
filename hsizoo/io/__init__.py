"""Reading scenes and writing maps. Nothing here imports torch."""
