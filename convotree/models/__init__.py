"""Cohere and the local models."""
