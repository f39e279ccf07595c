"""From class folders, tables and sidecars to labelled rows, for video and images.

Start at `planning.read_layout`, which calls each step in turn. `layout` has the nouns.
"""
