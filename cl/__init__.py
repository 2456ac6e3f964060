"""The OpenCL C sources, shipped as `oclfim.cl`."""
