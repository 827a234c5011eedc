"""A fit put into words, pictures and code. Each module loads its own libraries, and only when it is used."""
