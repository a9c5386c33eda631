"""Fit a forest on the Wisconsin breast cancer data that comes with scikit-learn, and ask what it knows."""

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import fastrf

data = load_breast_cancer()
X, X_test, y, y_test = train_test_split(data.data, data.target_names[data.target], random_state=0)

forest = fastrf.RandomForestClassifier(random_state=0).fit(X, y)
print(f"Test accuracy: {forest.score(X_test, y_test):.1%}\n")
print(fastrf.oob_report(forest, X, y))

importance = fastrf.oob_importance(forest, X, y)
print("\nMost important inputs:")
for column in importance.mean.argsort()[::-1][:5]:
    print(f"  {data.feature_names[column]:<22}{importance.mean[column]:.3f} ± {importance.std_error[column]:.3f}")
