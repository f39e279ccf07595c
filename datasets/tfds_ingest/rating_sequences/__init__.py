"""Rating logs as next-item examples."""
