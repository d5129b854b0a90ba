"""Models that are named by their place on the Hugging Face Hub."""

import os
import re

from pyaan.errors import FileError


def local_path(name: str | os.PathLike[str]) -> str:
    """For "hf://OWNER/REPOSITORY/FILE", the file in huggingface_hub's cache, which fetches it if need be."""
    if not os.fspath(name).startswith("hf://"):
        return os.path.expanduser(name)
    if not (parts := re.fullmatch(r"hf://([^/]+/[^/]+)/(.*[^/])", os.fspath(name))):
        raise FileError(f"cannot read {name}: expected hf://OWNER/REPOSITORY/FILE")
    from huggingface_hub import hf_hub_download

    try:
        return str(hf_hub_download(parts[1], parts[2]))
    except Exception as error:  # Its own errors and its HTTP client's have no common class.
        raise FileError(f"cannot read {name}: {' '.join(str(error).split())}") from error
