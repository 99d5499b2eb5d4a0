"""What the kernels are written with: compilation, SIMD values, kernel addresses, random numbers."""
