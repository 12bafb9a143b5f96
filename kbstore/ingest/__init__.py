"""The one write path for pages, and the snapshots, imports and exports that fill or copy a file."""
