"""From a Python function to a small structured IR, its derivative, and Python source."""
