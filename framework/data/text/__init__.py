"""Files to tables of cells, and tables to files."""
