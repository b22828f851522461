"""The commands that work on what the topics hold: export, explain, audit, replay and prune."""
