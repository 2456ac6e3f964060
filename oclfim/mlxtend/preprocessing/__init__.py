"""The part of `mlxtend.preprocessing` that prepares transactions."""

from oclfim.mlxtend.preprocessing.transactionencoder import TransactionEncoder

__all__ = ["TransactionEncoder"]
