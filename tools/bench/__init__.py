"""Time oclfim beside other miners, as whole processes.

Linux charges a child with the memory that its parent held, so the timing process imports nothing large.
Even so, no peak reads below about 25 MB.
"""
