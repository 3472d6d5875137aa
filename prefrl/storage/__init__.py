"""Studies on disk. All SQL is here, and docs/storage.md describes the format."""
