"""The public names of stored code: what each one means, and how they differ between two versions."""
