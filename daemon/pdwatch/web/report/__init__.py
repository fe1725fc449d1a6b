"""Pages that stand alone and print well: of the journal, or of a folder of recordings."""
