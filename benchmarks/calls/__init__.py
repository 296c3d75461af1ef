"""Times every call that users make, on a small and a large input."""
