"""The page's figures and tables."""
