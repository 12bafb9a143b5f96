"""Content to chunks and terms, and questions to terms. Pure: no network, no SQL."""

# Raise this whenever the same content would give other chunks or terms. Files then rebuild their index when opened.
VERSION = 3
