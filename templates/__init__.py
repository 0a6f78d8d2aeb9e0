"""Page layouts. They hold no mathematics."""
