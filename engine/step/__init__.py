"""One step, from a parsed request to the archived reply. It is synchronous, and knows nothing of HTTP."""
