"""One file a format. `pyaan.data.formats.FORMATS` lists them."""
