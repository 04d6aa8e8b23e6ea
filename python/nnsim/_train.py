"""The train function."""

from typing import Any

from . import _core
from ._documents import InputSchema, wrap_corpus, wrap_labelled
from ._lexicon import Lexicon
from ._model import Model
from ._options import Path, encode_options


def train(
    data: object,
    labels: object = None,
    *,
    valid: Path | tuple[object, object] | None = None,
    start_from: Model | Path | None = None,
    lexicon: Lexicon | Path | None = None,
    **options: Any,
) -> Model:
    """Trains on data with its labels, or on the files that `nnsim train` would read.

    `data` is texts, an array of rows or of images, a sparse matrix, or one or more paths. A label
    is stored as a string; a list gives a document several, and a document with None is skipped.

    `valid` is a path or (data, labels), on which the best epoch is chosen. `start_from` is a model
    to continue from, and `lexicon` adds a feature for each tag. The other options are the
    flags of `nnsim train --help`, with _ for -: `epochs=10`, `layers="dense:64"`, `seed=2`,
    `max_size="2MB"`, `balance=True`, `device="cpu"`, `threads=4`, `text_column="body"`.
    """
    schema = start_from._schema if isinstance(start_from, Model) else None
    documents, paths = wrap_corpus(data, labels, schema)
    if schema is None and documents is not None:
        schema = InputSchema(*documents.get_schema())
    valid_set = wrap_labelled(valid[0], valid[1], schema) if isinstance(valid, tuple) else None
    initial_model = start_from._core if isinstance(start_from, Model) else None
    tags = lexicon._core if isinstance(lexicon, Lexicon) else None
    if initial_model is None:
        options["start_from"] = start_from
    if tags is None:
        options["lexicon"] = lexicon
    if valid_set is None:
        options["valid"] = valid
    core = _core.train(documents, valid_set, initial_model, tags, paths, encode_options(options))
    return Model(core, options.get("device"), options.get("threads"))
