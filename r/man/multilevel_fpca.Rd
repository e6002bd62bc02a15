\name{multilevel_fpca}
\alias{multilevel_fpca}
\alias{icc}
\alias{mean.loeve_multilevel_fpca}
\alias{predict.loeve_multilevel_fpca}
\alias{plot.loeve_multilevel_fpca}
\title{Several curves for each subject}
\description{
Estimate the components between and within subjects who each have several days, trials or scans. Bands and tests take
the subjects as the independent units.
}
\usage{
multilevel_fpca(data, id = "id", curve = "curve", time = "time",
  value = "value", covariates = NULL, ..., sample_weight = NULL,
  below = NULL, above = NULL, trials = NULL, exposure = NULL,
  keep_data = "session")
icc(fit, t = NULL)
\method{mean}{loeve_multilevel_fpca}(x, t = NULL, ...)
\method{predict}{loeve_multilevel_fpca}(object, newdata = NULL, times = NULL,
  covariates = NULL, of = "curve", ...)
\method{plot}{loeve_multilevel_fpca}(x, which = c("mean", "icc", "between", "within"), ...)
}
\arguments{
\item{data}{A data frame with a row for each measurement, or a matrix with a row for each curve.}
\item{id, curve}{The columns that name the subject, and which of its curves a row belongs to. For a matrix they are
vectors with an entry for each row, and \code{newdata} carries them as its attributes \code{id} and \code{curve}.}
\item{time, value, sample_weight, below, above, trials, exposure, keep_data}{As in \code{\link{fpca}}.}
\item{covariates}{As in \code{\link{fpca}}. Each may belong to the subject, the curve or the row.}
\item{fit, x, object}{A fit.}
\item{t, times}{The default is an even grid on the domain.}
\item{newdata}{Subjects, laid out as in training. The default is the training data.}
\item{of}{\code{"curve"} for each of the curves, \code{"subject"} for each subject's own curve, or \code{"new"} for one
that it has yet to have.}
\item{which}{The panels. There is also \code{"effects"}.}
\item{...}{Options, as in \code{\link{fpca}} and \code{\link{predict.loeve_fpca}}.}
}
\value{
A list of class \code{loeve_multilevel_fpca}. Its \code{between} and \code{within} each have \code{eigenvalues} and
\code{variance_explained}. \code{\link{eigenfunctions}}, \code{\link{covariance}} and \code{\link{scores}} take the
level's name. \code{\link{effect}}, \code{\link{average_effect}}, \code{\link{mean_band}} and \code{\link{test}} work as
for any FPCA. \code{icc} is the share of the noise-free curves' variance that lies between subjects.
}
\examples{
if (loeve_available()) withAutoprint({
  set.seed(1)
  days <- expand.grid(hour = 0:23, day = 1:4, person = 1:30)
  days$steps <- rnorm(30)[days$person] + rnorm(120)[4 * days$person + days$day - 4] * days$hour / 12 + rnorm(2880)
  fit <- multilevel_fpca(days, id = "person", curve = "day", time = "hour", value = "steps")
  icc(fit, c(0, 23))
  head(scores(fit, level = "between"))
  plot(fit)
})
}
