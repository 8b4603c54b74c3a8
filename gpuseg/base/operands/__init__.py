"""The types and constants of the backends' operations, one module for each group of them."""
