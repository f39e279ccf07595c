"""The build path that every builder shares. It knows no source."""
