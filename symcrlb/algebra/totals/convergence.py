from symcrlb.algebra.convergence import converges as converges
