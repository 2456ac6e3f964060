"""Stores: transactions as chunks of bitmaps and TID lists, in memory or in HDF5 shards."""

from oclfim.store.builder import Builder, build_in_memory
from oclfim.store.chunk import Chunk, Wanted
from oclfim.store.pages import DiskChunk
from oclfim.store.store import Catalog, Store

__all__ = ["Builder", "Catalog", "Chunk", "DiskChunk", "Store", "Wanted", "build_in_memory"]
