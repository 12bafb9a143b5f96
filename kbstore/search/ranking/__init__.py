"""Which chunks answer a question, and whether any does. Pure: it sees chunks through `index.Index` alone."""
