"""The systems that the papers compare their own with."""
