"""Stored runs, grids of them, and the tables and figures made from them."""
