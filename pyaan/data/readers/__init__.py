"""One file a format. `pyaan.data.files.FORMATS` lists them."""
