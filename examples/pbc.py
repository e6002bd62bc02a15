"""The main job: fit log bilirubin of the PBC patients, then forecast patients that the fit has not seen."""

import numpy as np

import loeve

pbc = loeve.datasets.pbc()
pbc["log_bili"] = np.log(pbc["bili"])
curves = loeve.Curves.from_frame(pbc, id="id", time="day", value="log_bili")

is_new = curves.ids % 5 == 0
fit = loeve.fpca(curves.select(curves.ids[~is_new]))
print(fit.summary())

# Show the fit the new patients' first two years, and forecast their visits of the next three.
history = curves.select(curves.ids[is_new]).between(0, 730)
later = np.isin(pbc["id"], history.ids) & (pbc["day"] > 730) & (pbc["day"] <= 1826)
forecast = fit.predict_at(history, pbc["id"][later], pbc["day"][later], noise=True)
measured = pbc["log_bili"][later]

print(f"\nForecasts of years 3 to 5 for patients who were left out (the first 8 of {len(measured)})\n")
print("   id    day  forecast        95% band  measured")
for i in range(8):
    band = f"{forecast.lower[i]:.2f} to {forecast.upper[i]:.2f}"
    print(f"{forecast.ids[i]:5} {forecast.time[i]:6.0f} {forecast.value[i]:9.2f} {band:>15} {measured[i]:9.2f}")

error = np.sqrt(np.mean((forecast.value - measured) ** 2))
error_of_mean = np.sqrt(np.mean((fit.mean(forecast.time) - measured) ** 2))
covered = np.mean((forecast.lower <= measured) & (measured <= forecast.upper))
print(f"\nRoot mean squared error {error:.2f}, against {error_of_mean:.2f} for the mean curve.")
print(f"The bands hold {covered:.0%} of the measurements.")
