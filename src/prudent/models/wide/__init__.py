"""Members of a blend for columns too wide for the others: words, vectors and identities."""
