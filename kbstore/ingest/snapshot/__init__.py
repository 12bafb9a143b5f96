"""Versions of folders, files and git repositories."""
