"""Groups: named parts of a store's transactions, such as shops or days."""
