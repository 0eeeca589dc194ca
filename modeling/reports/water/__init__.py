"""What pages say about water markets."""
