"""The authors' trials, fetched once from a fixed commit of their repository."""

import os
from hashlib import sha1
from pathlib import Path

from motionsim import InputError
from motionsim._support.cache import cache_folder
from motionsim._support.files import written_whole

_COMMIT = "95328107eed4a40f0672804d71f02beef308e8bb"
_NAME = "data01_direction4priors.csv"
URL = f"https://raw.githubusercontent.com/steevelaquitaine/projInference/{_COMMIT}/data/csv/{_NAME}"
BLOB_ID = "aca8138f38dc2508e5301751284252d2b0c740ff"


def blob_id(path: Path) -> str:
    """The name that git gives a file's contents."""
    contents = path.read_bytes()
    return sha1(b"blob %d\0" % len(contents) + contents, usedforsecurity=False).hexdigest()


def authors_trials(cache: str | Path | None = None) -> Path:
    """The cached file. `MOTIONSIM_DATA_URL` may name a mirror, whose copy must be identical."""
    from pooch import HTTPDownloader

    path = cache_folder(cache) / _NAME
    if path.is_file() and blob_id(path) == BLOB_ID:
        return path
    url = os.environ.get("MOTIONSIM_DATA_URL", URL)
    try:
        with written_whole(path) as draft:
            HTTPDownloader(timeout=20)(url, str(draft), None)
            if blob_id(draft) != BLOB_ID:
                raise OSError("the file that arrived is not the authors'")
    except OSError as error:
        raise InputError(
            f"Could not download the trials from {url} ({error}).\n"
            f"Get {_NAME} from github.com/steevelaquitaine/projInference (in data/csv), "
            f"then run: motionsim reproduce {_NAME}"
        ) from None
    return path
