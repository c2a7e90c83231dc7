"""Date formats, by language. Times are stored and shown in UTC, so they name their zone."""
