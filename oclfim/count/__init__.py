"""Kernel drivers. They take and return NumPy arrays, so that searches never see a buffer or a queue."""
