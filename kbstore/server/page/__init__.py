"""The web page: what it asks for, and stored text as HTML."""
