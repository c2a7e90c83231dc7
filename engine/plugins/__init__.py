"""What a plugin asks of the server, free of HTTP. `calls.py` has the entry points, and `messages.py` their shapes."""
