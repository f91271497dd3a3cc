"""The schema of a table, the file reader, and the benchmark data sets.

The reader is imported on first use, so that a worker process imports the schema quickly.
"""

lazy from bttkm.data.reader.training import TrainingTable, read_training_table

__all__ = ["TrainingTable", "read_training_table"]
