"""Bytes: which files an input names, how they are opened and unpacked, and their blocks of whole lines."""
