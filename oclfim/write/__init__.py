"""Write results in every format, and load them again.

output.py       the options: where results go, and in which format (formats.py)
writer.py       what every format offers. text.py, parquet.py and workbook.py are the three kinds
text.py         lines of a style (styles.py, spelling.py), spelled on a device (press.py, family_text.py,
                row_text.py), and perhaps compressed (compression.py)
room.py         refuses itemsets that cannot fit on their disk
checkpoint.py   text that a killed run resumes
note.py         what a file keeps beside its rows
loading/        reads any of them back, in pieces
"""
