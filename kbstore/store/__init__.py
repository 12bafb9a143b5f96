"""All SQL, and no network."""
