"""Merge a store's identical transactions, so that every pass reads fewer.

Transactions count as identical if they differ only in items that are not searched. So a merged store serves one
search, and the store that it is made from stays as it is.
"""
