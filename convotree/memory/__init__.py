"""Ranking, summarizing, entity resolution and background work."""
