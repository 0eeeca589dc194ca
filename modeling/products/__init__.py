"""What analysts and brokers get beyond the predictions."""
