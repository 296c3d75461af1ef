"""Strawberry types and their descriptions."""
