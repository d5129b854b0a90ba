"""`pyaan filter`: keeps the records of a corpus that score within bounds."""
