"""Reads a folder of logs into arrays. It imports Polars, so only planning imports it."""
