"""From cells to the values that are stored: classes, numbers and `meta`."""
