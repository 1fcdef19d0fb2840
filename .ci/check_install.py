"""An installed copy loads its bundled data and fits it with NumPy, SciPy and pandas alone."""

from importlib import resources, util

import gmmsslm as gm

assert "site-packages" in gm.__file__
assert not any(util.find_spec(name) for name in ("matplotlib", "sklearn", "joblib"))
assert resources.files("gmmsslm").joinpath("py.typed").is_file()
assert gm.datasets.load_uci("wdbc").dat.shape == (569, 30)
nodules = gm.datasets.load_lung_nodules()
fit = gm.gmmsslm(nodules.dat.iloc[:, :3], nodules.zm)
assert fit.convergence == 0
assert len(gm.predict(fit)) == nodules.zm.isna().sum()
assert len(gm.predict(gm.autofit(nodules.dat, nodules.zm))) == nodules.zm.isna().sum()
print("The installed package works.")
