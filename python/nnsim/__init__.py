"""Train and run neural-network classifiers, and find a lexicon's entries in text.

>>> model = nnsim.train(texts, labels)
>>> model.predict(["a new text"])
"""

from typing import TYPE_CHECKING

from ._core import version as __version__
from ._lexicon import Lexicon, Match
from ._model import Model, load
from ._options import DataWarning
from ._train import train

__all__ = ["DataWarning", "Lexicon", "Match", "Model", "__version__", "load", "train"]

if TYPE_CHECKING:
    from ._classifier import Classifier as Classifier
else:

    def __getattr__(name: str) -> object:
        # Import Classifier lazily, because scikit-learn is optional and takes a second to import.
        if name != "Classifier":
            raise AttributeError(f"module 'nnsim' has no attribute {name!r}")
        from ._classifier import Classifier

        return Classifier
