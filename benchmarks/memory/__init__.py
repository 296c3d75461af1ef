"""The quality of summaries, entities and context, and the speed of a long summary."""
