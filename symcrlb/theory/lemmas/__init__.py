"""General facts, proved from the kernel's rules in whichever model they are needed."""
