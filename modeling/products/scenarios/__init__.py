"""What if: prices under changed zones or streets, beside the published ones."""
