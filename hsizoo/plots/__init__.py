"""Pictures of maps, scenes and results."""
