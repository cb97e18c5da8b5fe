"""How an operation is declared, who calls it, and the call through the gate."""
