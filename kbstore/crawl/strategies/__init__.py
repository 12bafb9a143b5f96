"""Strategies choose the links to follow, and say when a question is answered."""
