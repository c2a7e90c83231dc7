"""Sessions in and out of the archive: import, export and scan."""
