import nnsim
import numpy as np
import pandas as pd
import pytest
from conftest import LABELS, NEW, NEW_LABELS, TEXTS, documents, read_model, serialise_model
from sklearn.datasets import load_digits
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks


@pytest.mark.filterwarnings("ignore::nnsim.DataWarning")
@parametrize_with_checks([nnsim.Classifier(threads=1)])
def test_scikit_learns_checks(estimator, check):
    # Its one check of the array API skips itself unless SciPy was imported in a special mode.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCIPY_ARRAY_API", "1")
        check(estimator)


def test_it_trains_the_commands_model(model, model_path, tmp_path):
    classifier = nnsim.Classifier().fit(pd.Series(TEXTS), LABELS)
    assert serialise_model(classifier.model_, tmp_path) == read_model(model_path)
    assert classifier.predict(NEW).tolist() == model.predict(NEW)
    assert classifier.predict([None, np.nan]).tolist() == model.predict(["", ""])


@pytest.mark.parametrize("classes", [[2, 10, -1, 7, 100, 30], ["a", "a ", "", "é", "e\u0301", "B"]])
@pytest.mark.filterwarnings("error")
def test_classes_come_back_as_they_were_given(classes):
    y, new_y = ([classes[int(label[1:])] for label in part] for part in (LABELS, NEW_LABELS))
    classifier = nnsim.Classifier().fit(TEXTS, y)
    assert classifier.classes_.tolist() == sorted(classes)
    probabilities = classifier.predict_proba(NEW)
    assert (classifier.classes_[probabilities.argmax(axis=1)] == classifier.predict(NEW)).all()
    assert log_loss(new_y, probabilities) < np.log(len(classes)) / 2


def test_grid_search_in_other_processes_on_a_frames_column():
    frame = pd.DataFrame({"body": TEXTS, "size": 1})
    pipeline = make_pipeline(FunctionTransformer(lambda rows: rows[["body"]]), nnsim.Classifier())
    grid = {"classifier__rate": [1e-6, 0.7], "classifier__threads": [1]}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, error_score="raise").fit(frame, LABELS)
    assert search.best_params_["classifier__rate"] == 0.7


@pytest.mark.parametrize("kind", ["sparse", "dense"])
def test_cross_validation_comes_near_a_linear_svm(kind):
    topics = tuple(zip(*documents(1000, range(4), seed=3, topical=0.7), strict=True))
    y, data = topics if kind == "sparse" else load_digits(return_X_y=True)[::-1]
    first = TfidfVectorizer() if kind == "sparse" else StandardScaler()
    actual, peer = (
        cross_val_score(make_pipeline(first, last), data, y, cv=2, error_score="raise").mean()
        for last in (nnsim.Classifier(), LinearSVC())
    )
    assert actual > peer - 0.03
