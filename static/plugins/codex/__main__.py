"""Turnleaf inside Codex: `python -IBS FOLDER hook` answers a hook, and `python -IBS FOLDER tools` is an MCP server.

A hook is a new process each time, so the plugin imports only the standard library.
"""

import sys

if sys.argv[1] == "tools":
    from tools import main
else:
    from hooks import main

main()
