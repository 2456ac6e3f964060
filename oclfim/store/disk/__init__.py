"""Saved stores: HDF5 shards in folders, and the protocol that changes them whole or not at all."""
