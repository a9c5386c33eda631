"""From a raw frame with gaps and no labels to a map: impute, measure proximity, cluster and draw.

It needs pandas and matplotlib, and writes wine_map.png.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.datasets import load_wine

import fastrf

wine = load_wine(as_frame=True)
frame = wine.data.assign(hue=pd.qcut(wine.data.hue, 3, ["purple", "red", "tawny"]).astype(str))
frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1)

filled = fastrf.ProximityImputer(random_state=0).fit_transform(frame)
proximity = fastrf.Proximity(fastrf.UnsupervisedForest(500, random_state=0).fit(filled), filled)
clusters = proximity.clusters(3)
print(pd.crosstab(wine.target.rename("cultivar, never shown to the forest"), pd.Series(clusters, name="cluster")))

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
fastrf.plot.embedding(proximity.embedding(2), clusters, ax=left)
fastrf.plot.outliers(proximity.outliers(clusters), clusters, ax=right)
figure.savefig("wine_map.png", dpi=100)
