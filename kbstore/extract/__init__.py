"""From bytes to a document: its text, outline, chunks and terms, with secrets masked. Pure: no network, no SQL."""

# Raise this whenever the same content would give other chunks or terms. Files then rebuild their index when opened.
VERSION = 4
