"""What calls cost: prices, the ledger, stored replies, and the caps that each call is checked against."""
