"""Looking after the archive: backup, verify and forget."""
