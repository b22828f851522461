"""What each agent does with its records. `topology.py` connects them."""
