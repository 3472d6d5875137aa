"""Many runs: grids of mixes, and the workers that make them."""
