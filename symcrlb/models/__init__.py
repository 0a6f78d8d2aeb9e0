"""Statistical models: their supports, their files and the catalogue."""
