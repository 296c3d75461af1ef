"""What fields do, and the dataloaders behind them."""
