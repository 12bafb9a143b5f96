"""Pure functions on text: no network, no SQL."""
