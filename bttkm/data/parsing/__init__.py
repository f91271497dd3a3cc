"""Parsers for numbers, dates, durations and labels written as text, in a file or a data frame."""
