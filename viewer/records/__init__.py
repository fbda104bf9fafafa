"""From the bytes of one file to checked and decoded events."""
