"""One experiment each: a config goes in, and a table of results comes out."""
