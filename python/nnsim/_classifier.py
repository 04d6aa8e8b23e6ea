"""The scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from . import _core
from ._documents import find_text_column, format_label, wrap_documents, wrap_texts
from ._model import Device, Model
from ._options import encode_options


def _is_text_column(column: Any) -> bool:
    """False for a 1-D numeric column, which scikit-learn's validation then rejects."""
    if column is None or getattr(getattr(column, "dtype", None), "kind", "O") in "biufc":
        return False
    return hasattr(column, "__iter__") and not isinstance(next(iter(column), ""), int)


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier of texts, arrays, images or sparse matrices, with one label per sample.

    The parameters are those of `nnsim.train`, and None selects a default for the data.
    `random_state` is the seed; None uses the default seed, so every fit is reproducible.
    A missing text is treated as an empty string.

    After `fit`, `classes_` holds the original labels, and `model_` is an `nnsim.Model`.
    """

    def __init__(
        self,
        *,
        layers: str | None = None,
        epochs: int | None = None,
        batch: int | None = None,
        rate: float | None = None,
        loss: str | None = None,
        optimiser: str | None = None,
        balance: bool = False,
        max_size: str | int | None = None,
        random_state: int | np.random.RandomState | None = None,
        device: Device = "auto",
        threads: int | None = None,
    ) -> None:
        self.layers = layers
        self.epochs = epochs
        self.batch = batch
        self.rate = rate
        self.loss = loss
        self.optimiser = optimiser
        self.balance = balance
        self.max_size = max_size
        self.random_state = random_state
        self.device = device
        self.threads = threads

    def fit(self, X: Any, y: Any) -> Self:
        """Trains a new model."""
        if y is None:
            raise ValueError("Classifier requires y to be passed, but the target y is None")
        documents = self._wrap_input(X, fitting=True)
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        classes, label_ids = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"y has {len(classes)} class(es); a classifier needs at least two")
        names = [_core.normalise_label(format_label(label)) for label in classes]
        if "" in names or len(set(names)) < len(names):
            names = [str(index) for index in range(len(names))]
        documents.set_labels(names, np.arange(len(y) + 1), label_ids.astype(np.int64))

        options = self.get_params()
        seed = options.pop("random_state")
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31)
        options |= {"seed": seed, "task": "classification", "exact_labels": True}
        core = _core.train(documents, None, None, None, [], encode_options(options))
        self.model_ = Model(core, self.device, self.threads)
        self.classes_ = classes
        class_indices = {name: index for index, name in enumerate(names)}
        self._class_of_label = np.array([class_indices[label] for label in self.model_.labels])
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Returns each row's most probable class."""
        documents = self._wrap_input(X, fitting=False)
        result: NDArray[Any] = self.classes_[
            self._class_of_label[self.model_.top_k(documents)[0][:, 0]]
        ]
        return result

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Returns each class's probability, in the order of `classes_`."""
        documents = self._wrap_input(X, fitting=False)
        by_label = self.model_.predict_proba(documents)
        values = by_label[:, np.argsort(self._class_of_label)].astype(np.float64)
        # scikit-learn's metrics require each row to sum to 1 in double precision.
        values += np.finfo(np.float32).tiny
        values /= values.sum(axis=1, keepdims=True)
        return values

    def _wrap_input(self, X: Any, fitting: bool) -> _core.Documents:
        if not fitting:
            check_is_fitted(self)
        if isinstance(X, str):
            raise ValueError("X is a single string; give a list of texts")
        texts = find_text_column(X)
        if _is_text_column(texts):
            if fitting:
                for attribute in ("n_features_in_", "feature_names_in_"):
                    self.__dict__.pop(attribute, None)
            documents = wrap_texts(texts)
            documents.fill_missing()
            return documents
        X = validate_data(
            self,
            X,
            reset=fitting,
            accept_sparse="csr",
            allow_nd=True,
            ensure_all_finite="allow-nan",
        )
        return wrap_documents(X, None if fitting else self.model_._schema)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags
