"""CSV, Excel and Parquet files, read as tables of headings and cells."""
