"""Ranks chunks for a question, and says whether they answer it. It reads chunks only through `index.Index`."""
