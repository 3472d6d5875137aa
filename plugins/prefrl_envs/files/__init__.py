"""Problems in users' own files."""
