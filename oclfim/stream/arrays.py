"""What the arrays of passes and searches hold. A search works on some of a store's items, and calls them rows."""

from oclfim.core.arrays import Vector

Items = Vector  # integers: items, as a store's catalog numbers them
ItemTable = Vector  # [itemsets, length] of `Items`
Rows = Vector  # integers: rows of a feed
RowTable = Vector  # [itemsets, length] of `Rows`
Counts = Vector  # int64: numbers of transactions, with their weights
Sizes = Vector  # integers: how many things each of several has
Places = Vector  # integers: indices into another array
Offsets = Vector  # rising integers: where each run of another array starts, and then where the last one ends
Marks = Vector  # bool
Hashes = Vector  # uint64
Work = Vector  # estimates, in scattered touches of memory; see oclfim/search/cost.py
Spans = Vector  # uint32 [rows, 2]: the start and the count of each row in a chunk
Slot = Vector  # uint8: mapped memory that a chunk is read into
