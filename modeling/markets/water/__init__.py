"""Markets of water rights."""
