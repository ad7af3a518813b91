"""What both products stand on: time, errors, names, faults and permissions."""
