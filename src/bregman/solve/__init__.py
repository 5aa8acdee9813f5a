"""The batch optimum and its gap."""
