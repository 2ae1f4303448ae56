"""A model with its costs as one SQL query, which SQLite and PostgreSQL both run."""
