"""The model's tools. Each takes a `ToolContext` and its arguments as JSON, and returns text."""
