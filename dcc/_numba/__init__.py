"""How kernels are compiled, and the SIMD vectors that they can use."""
