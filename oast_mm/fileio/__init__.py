"""Video sources, masks and safe writing."""
