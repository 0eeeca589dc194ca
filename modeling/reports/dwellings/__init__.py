"""What pages say about markets of dwellings."""
