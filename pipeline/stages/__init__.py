"""Each stage joins the parts into one job, and is its Python API."""
