"""Finding what is wrong with a request's blocks, and putting it right on the way upstream."""
