"""APFMS's counting, on TID value tables."""
