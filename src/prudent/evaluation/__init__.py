"""How well models and their decisions do on held-out rows."""
