"""Readers of text files, workbooks and Parquet files, for training and for prediction."""
