"""The names that one file of code defines, imports and exports. The code is parsed, and never run."""
