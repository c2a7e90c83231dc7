"""What `turnleaf setup` leaves outside the data folder: edits to an agent's files, and a start at login."""
