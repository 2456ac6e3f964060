"""Write results in every format, and load them again.

output.py, formats.py     the options: where results go, and in which format
writer.py                 what every format offers, for itemsets (batches.py), rules (rule_stream.py) and other tables
  text.py                 lines of a style (styles.py, spelling.py), perhaps compressed (compression.py, zstd_frames.py)
  parquet.py              through Arrow (arrow.py), and for itemsets parquet_itemsets.py, parquet_pages.py and thrift.py
  workbook.py             .xlsx, with sheet_rows.py
press.py                  the device that spells; families.py and row_text.py drive the kernels in cl/write/
room.py                   refuses itemsets that cannot fit on their disk
checkpoint.py             text that a killed run resumes, if its identity.py is the same
note.py                   what a file keeps beside its rows
loading/                  reads any of them back, in pieces
"""
