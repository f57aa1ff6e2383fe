"""What in a user's tables is not what it seems."""
