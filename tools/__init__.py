"""Tools for working on oclfim. They are not part of the installed package."""
