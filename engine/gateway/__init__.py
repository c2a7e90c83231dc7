"""The HTTP side of `/to/`: access, the upstream call, the relay, and the server's start and stop."""
