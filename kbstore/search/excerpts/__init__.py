"""Cut passages down to the sentences, rows and statements that answer a question."""
