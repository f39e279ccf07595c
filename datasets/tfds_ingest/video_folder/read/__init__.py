"""The workings of ClipDecoder: which frames make a clip, and decoding only those."""
