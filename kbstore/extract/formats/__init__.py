"""Bytes to text, outline and links. Pure: no network, no SQL."""
