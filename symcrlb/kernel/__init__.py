"""What a proof rests on: the definitions, the rules and their checker. Trusted."""
