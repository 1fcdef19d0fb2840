"""The base classes and building blocks that several families of class densities use."""
