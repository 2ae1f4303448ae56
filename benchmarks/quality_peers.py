"""The peers whose fit times the stack is measured against, each given both cores."""

import pandas as pd
from sklearn.model_selection import train_test_split


def fit_ngboost(X, y):
    from ngboost import NGBRegressor

    matrix = pd.get_dummies(X, dtype=float)
    matrix = matrix.fillna(matrix.median()).to_numpy(dtype=float)
    X, X_val, y, y_val = train_test_split(matrix, y.to_numpy(float), test_size=0.15, random_state=0)
    rate = 0.1 if len(matrix) > 5000 else 0.03
    model = NGBRegressor(n_estimators=2000, learning_rate=rate, verbose=False, random_state=0)
    return model.fit(X, y, X_val, y_val, early_stopping_rounds=40)


def fit_catboost(X, y):
    from catboost import CatBoostClassifier

    words = list(X.select_dtypes(exclude="number"))
    X = X.assign(**{name: X[name].astype(str).fillna("") for name in words})
    model = CatBoostClassifier(cat_features=words, verbose=False, allow_writing_files=False)
    return model.fit(X, y.astype(str))


def fit_logistic(X, y):
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegressionCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    model = LogisticRegressionCV(scoring="neg_log_loss", max_iter=1000)
    return make_pipeline(columns, model).fit(X, y)
