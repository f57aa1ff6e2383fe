"""A module for each subcommand, with a `main(arguments)` that returns its exit status."""
