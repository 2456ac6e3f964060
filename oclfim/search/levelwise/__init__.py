"""SGMiner's search: candidates level by level, counted on bitmaps."""
