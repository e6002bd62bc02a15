\name{predict.loeve_fpca}
\alias{predict.loeve_fpca}
\alias{predict.loeve_multivariate_fpca}
\alias{predict_at}
\alias{scores}
\alias{coef.loeve_fpca}
\alias{coef.loeve_multivariate_fpca}
\alias{fitted.loeve_fpca}
\alias{residuals.loeve_fpca}
\alias{weights.loeve_fpca}
\alias{simulate.loeve_fpca}
\alias{log_likelihood}
\alias{set_aside}
\alias{fitted.loeve_multivariate_fpca}
\alias{residuals.loeve_multivariate_fpca}
\alias{weights.loeve_multivariate_fpca}
\alias{simulate.loeve_multivariate_fpca}
\title{Scores, predictions and residuals of subjects}
\description{
What an FPCA says of subjects, old or new, given their own visits.
}
\usage{
\method{predict}{loeve_fpca}(object, newdata = NULL, times = NULL, covariates = NULL, ...)
\method{predict}{loeve_multivariate_fpca}(object, newdata = NULL, times = NULL,
  covariates = NULL, ...)
predict_at(fit, id, time, newdata = NULL, covariates = NULL, ...)
scores(fit, newdata = NULL, covariates = NULL, ..., level = NULL)
log_likelihood(fit, newdata = NULL, covariates = NULL, ...)
set_aside(fit, newdata = NULL, covariates = NULL, ...)
\method{coef}{loeve_fpca}(object, ...)
\method{coef}{loeve_multivariate_fpca}(object, ...)
\method{fitted}{loeve_fpca}(object, newdata = NULL, covariates = NULL, ...)
\method{residuals}{loeve_fpca}(object, newdata = NULL, covariates = NULL, ...)
\method{weights}{loeve_fpca}(object, newdata = NULL, covariates = NULL, ...)
\method{simulate}{loeve_fpca}(object, nsim = 1, seed = NULL, times = NULL,
  given = NULL, covariates = NULL, ...)
}
\arguments{
\item{object, fit}{A fit.}
\item{newdata}{Subjects, laid out as in training. The default is the training data.}
\item{times}{The default is an even grid on the domain.}
\item{covariates}{A data frame with the id column, if \code{newdata} does not have the fit's covariates, or one
setting such as \code{list(sex = "m")}.}
\item{id, time}{Pairs of a subject and a time.}
\item{level}{Of a multilevel fit: \code{"between"} or \code{"within"}.}
\item{given}{Subjects, whose own curves are then drawn, as an array of subjects x draws x times.}
\item{nsim, seed}{The number of curves, and a seed. The default seed is drawn from R's generator.}
\item{...}{For predictions: \code{level = 0.95}; \code{noise = TRUE} for a future measurement; \code{simultaneous =
TRUE} for a band that holds at all the times at once; \code{derivative = 1} or 2;
\code{scale = "latent"} for the link's scale; and with several markers, the
\code{name} for \code{predict_at}. \code{simulate} takes \code{noise}.}
}
\value{
A data frame under the data's own column names. Predictions have \code{lower}, \code{upper} and \code{sd}. Scores,
which \code{coef} gives too, have their covariances as the attribute \code{covariance}. Residuals are leave-one-out,
in standard deviations; for discrete and censored values they are randomised quantile residuals. Weights are below 1 for the outliers of a robust fit. These two and the fitted values are in
the order of the data, under their row names. \code{simulate} gives a matrix with a row for each curve. With
several markers, these four give a list by marker. \code{log_likelihood} gives each subject's log density.
\code{set_aside} lists the rows that the fit does not use, each with its \code{reason} and its \code{row} in the data;
\code{fit$screening} counts those of the training data.
}
\examples{
if (loeve_available()) withAutoprint({
  fit <- fpca(ChickWeight, id = "Chick", time = "Time", value = "weight")
  head(scores(fit))
  new <- data.frame(Chick = "new", Time = c(0, 4), weight = c(40, 62))
  predict(fit, new, times = c(10, 20), noise = TRUE)
})
}
