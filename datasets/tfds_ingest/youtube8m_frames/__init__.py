"""YouTube-8M at frame level. Its workings are those of youtube8m."""
