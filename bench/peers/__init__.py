"""Times lamina against PyTorch and JAX. From the repository's root: python3 -m bench.peers"""
