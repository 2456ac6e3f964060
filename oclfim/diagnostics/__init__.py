"""Checking and tuning a device, by running whole jobs on it."""
