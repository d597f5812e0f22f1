"""What a study tells its user: predictions, the verdict, traffic shares and trade-offs."""
