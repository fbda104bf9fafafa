"""What every later folder speaks in: names, numbers as text, and notes."""
