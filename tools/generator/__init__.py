"""Seeded synthetic transactions: IBM Quest baskets, Webdocs-like documents and a grocery shop."""
