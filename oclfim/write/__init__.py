"""Writers: from blocks of itemsets to text and files."""
