"""pysubgroup's Apriori on a Parquet table, as a process: OUTCOME MAX_LENGTH TABLE MIN_COUNT.

It needs NumPy 1, and so runs in an environment of its own. It prints what calls.py does.
"""

import resource
import sys
import time

import pandas as pd
import pysubgroup as ps

BEST = 20  # oclfim's default

(column, value), longest, path, min_count = sys.argv[1].split("="), int(sys.argv[2]), sys.argv[3], int(sys.argv[4])
start = time.perf_counter()
table = pd.read_parquet(path)
question = table, ps.BinaryTarget(column, value), ps.create_selectors(table, ignore=[column]), ps.StandardQF(0.5)
task = ps.SubgroupDiscoveryTask(*question, BEST, longest, constraints=[ps.MinSupportConstraint(min_count)])
found = ps.Apriori(use_numba=False).execute(task).to_dataframe()
seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(f"total\t{len(found)}\nmicroseconds\t{round(seconds * 1e6)}\npeak kilobytes\t{peak}")
