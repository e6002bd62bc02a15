\name{functional_regression}
\alias{functional_regression}
\alias{slope}
\alias{slope_band}
\alias{coef.loeve_functional_regression}
\alias{predict.loeve_functional_regression}
\alias{fitted.loeve_functional_regression}
\alias{residuals.loeve_functional_regression}
\alias{minimax_lower_bound}
\alias{minimax_rate}
\title{Regression of an outcome on curves}
\description{
Regress an outcome on each subject's noise-free curve, however sparsely that was seen, and on covariates. The minimax
functions say how well any estimator of the slope can do.
}
\usage{
functional_regression(data, y, id = "id", time = "time", value = "value",
  covariates = NULL, ..., below = NULL, above = NULL, trials = NULL,
  exposure = NULL, keep_data = "session")
slope(fit, t = NULL, name = NULL)
slope_band(fit, t = NULL, name = NULL, ...)
\method{coef}{loeve_functional_regression}(object, ...)
\method{predict}{loeve_functional_regression}(object, newdata = NULL, covariates = NULL, ...)
\method{fitted}{loeve_functional_regression}(object, ...)
\method{residuals}{loeve_functional_regression}(object, ...)
minimax_lower_bound(n, alpha, beta, radius, noise_sd)
minimax_rate(alpha, beta)
}
\arguments{
\item{data}{A data frame with a row for each visit, or a matrix with a row for each subject and \code{NA} where it was
not seen.}
\item{id, time, value}{The names of the columns. \code{id} may name several, and ids come back in their own class. Times
are numbers, \code{Date}, \code{POSIXct}, \code{difftime} or written dates, and a day is the unit of all but numbers.
Rows without a time or a value are dropped and counted. For a matrix, \code{time} has the columns' times; the default
is their names, if those are numbers or dates, and else 1, 2, \dots}
\item{below, above, trials, exposure}{Each is a number or a column's name; with several markers, it may be a list by
marker. Values at or past the limit \code{below} or \code{above} are censored, and so is text such as \code{"<0.1"}. A
logical column flags the rows whose value is their limit. \code{trials} is for binomial values, and \code{exposure} for
counts.}
\item{keep_data}{Where the fit keeps its data, so that \code{newdata} can be left out. See \code{\link{save_fit}}.}
\item{y}{The name of the outcome's column, a data frame of ids and outcomes, or for a matrix a vector.}
\item{covariates}{Values that each subject has one of: names of columns, a formula such as \code{~ age + factor(arm)},
or a data frame with the id column. A factor's first level is its baseline.}
\item{object, fit}{A fit.}
\item{newdata}{Subjects, laid out as in training. The default is the training data.}
\item{t}{Times. The default is an even grid on the domain.}
\item{name}{The curve, if \code{value} named several.}
\item{n, alpha, beta, radius, noise_sd}{The number of subjects; eigenvalues fall as \eqn{j^{-\alpha}}; the slope's
coefficients are at most \code{radius} times \eqn{j^{-\beta}}; and the noise.}
\item{...}{The outcome's \code{family}: \code{"gaussian"}, \code{"binomial"} (the default for logical and 0/1) or
\code{"poisson"}; the \code{curve_family}, as in \code{\link{fpca}};
\code{method = "truncation"}, \code{"ridge"} or \code{"pls"}; \code{n_components}, \code{robust} and
\code{domain}. Bands take \code{level}.}
}
\value{
A list of class \code{loeve_functional_regression}, with \code{coefficients}, \code{intercept} and the \code{fpca} of
the curves. Predictions and bands are data frames. \code{\link{test}(fit)} tests the slope.
}
\examples{
if (loeve_available()) withAutoprint({
  chicks <- transform(ChickWeight, final = ave(weight, Chick, FUN = max))
  fit <- functional_regression(subset(chicks, Time <= 12), "final", "Chick", "Time", "weight")
  head(predict(fit))
  plot(fit)
})
}
