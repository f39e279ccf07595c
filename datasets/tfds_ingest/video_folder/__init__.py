"""Videos and frame folders."""
