"""A model's page: its patients, its equation, and how well it does."""
