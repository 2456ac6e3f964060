"""Time oclfim beside other miners, and check that their answers agree.

suites.py lists the cases. race.py times any of them, on the inputs of inputs.py and with the miners of miners.py.
report.py turns the rows into tables. makers.py, calls.py and the two `with_` scripts run as processes of their own.
"""
