"""The scikit-learn classifiers that methods.py compares with this package.

Each accepts missing labels, missing values and factors. All tuning uses the training rows alone.
"""

import numpy as np
import pandas as pd
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer, StandardScaler
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier
from sklearn.svm import SVC


def inner_folds(codes):
    return StratifiedKFold(
        int(np.clip(np.bincount(codes).min(), 2, 3)), shuffle=True, random_state=0
    )


def self_training(rows, codes):
    return SelfTrainingClassifier(LinearDiscriminantAnalysis()).fit(rows, codes)


def label_spreading(rows, codes):
    return LabelSpreading(kernel="knn").fit(rows, codes)


def logistic(rows, codes):
    grid = {"C": [0.03, 0.3, 3, 30]}
    search = GridSearchCV(
        LogisticRegression(max_iter=500), grid, scoring="neg_log_loss", cv=inner_folds(codes)
    )
    return search.fit(rows, codes)


def svm(rows, codes):
    grid = {"C": [0.3, 3, 30], "gamma": np.array([0.1, 0.5, 2]) / rows.shape[1]}
    return GridSearchCV(SVC(), grid, cv=inner_folds(codes)).fit(rows, codes).best_estimator_


def boosting(rows, codes):
    return HistGradientBoostingClassifier(max_depth=3, min_samples_leaf=5, random_state=0).fit(
        rows, codes
    )


# Each method's function, whether it uses the unlabelled rows, and whether it gets normal scores.
SKLEARN_METHODS = {
    "self-training": (self_training, True, False),
    "label spreading": (label_spreading, True, False),
    "logistic": (logistic, False, False),
    "SVM": (svm, False, True),
    "boosting": (boosting, False, False),
}


def sklearn_predictions(name, dat, zm, test):
    """Return the test rows' predicted classes, and a DataFrame of their class probabilities.

    Medians are imputed for missing values, and factors become dummy variables.
    """
    train, uses_unlabelled, normal_scores = SKLEARN_METHODS[name]
    scaler = (
        QuantileTransformer(n_quantiles=50, output_distribution="normal")
        if normal_scores
        else StandardScaler()
    )
    prepare = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median"), scaler),
            make_column_selector(dtype_include="number"),
        ),
        (
            OneHotEncoder(handle_unknown="ignore", sparse_output=False),
            make_column_selector(dtype_include="category"),
        ),
    )
    codes, classes = pd.factorize(zm)
    used = (codes >= 0) | uses_unlabelled
    rows, test = (
        prepare.fit_transform(dat.rename(columns=str))[used],
        prepare.transform(test.rename(columns=str)),
    )
    model = train(rows, codes[used])
    predicted = classes[model.predict(test)]
    if name == "SVM":
        model = CalibratedClassifierCV(model, cv=inner_folds(codes[used]), ensemble=False).fit(
            rows, codes[used]
        )
    tau = np.nan_to_num(model.predict_proba(test), nan=1 / len(classes))
    return np.asarray(predicted), pd.DataFrame(tau, columns=classes)
