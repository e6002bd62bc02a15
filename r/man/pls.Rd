\name{pls}
\alias{pls}
\alias{ARIMA}
\alias{predict.loeve_pls}
\alias{coef.loeve_pls}
\alias{fitted.loeve_pls}
\alias{residuals.loeve_pls}
\alias{transform.loeve_pls}
\alias{forecast}
\alias{diagnose}
\title{Partial least squares}
\description{
Regression on many features, with rows that may be a time series.
}
\usage{
pls(x, y = NULL, data = NULL, ..., keep_data = "session")
ARIMA(ar = numeric(), d = 0, ma = numeric())
\method{predict}{loeve_pls}(object, newdata = NULL, ...)
\method{coef}{loeve_pls}(object, n_components = object$n_components, ...)
\method{fitted}{loeve_pls}(object, ...)
\method{residuals}{loeve_pls}(object, ...)
\method{transform}{loeve_pls}(`_data`, newdata = NULL,
  n_components = `_data`$n_components, ...)
forecast(fit, newdata, history = NULL, y = NULL)
diagnose(fit, newdata = NULL, ...)
}
\arguments{
\item{x, y, data}{A formula and a data frame, whose incomplete rows are left out; or a matrix or data frame, and the
responses, which are numbers. A formula takes no \code{offset()}, and keeps its intercept.}
\item{keep_data}{Where the fit keeps its data, so that \code{newdata} can be left out. See \code{\link{save_fit}}.}
\item{ar, d, ma}{The rows' model, with the signs of \code{\link[stats]{arima}}.}
\item{object, fit, _data}{A fit.}
\item{n_components}{The default is the number that the fit chose. \code{predict}, \code{fitted} and \code{residuals} take
it too.}
\item{newdata}{New rows. The default is the training data.}
\item{history}{The rows just before \code{newdata}, whose responses are \code{y}. The default is the training data.}
\item{...}{\code{n_components}, or else \code{max_components = 20}, \code{select = "cv"} and \code{folds = 10};
\code{dependence}, which is \code{"auto"}, an \code{ARIMA} or a covariance; \code{scale = FALSE}; and \code{groups},
\code{series}, \code{time} and \code{sample_weight}, each a vector or a column's name. A response far from
all the others is refused, unless \code{robust = FALSE}.}
}
\value{
A list of class \code{loeve_pls}, with \code{coef}, \code{intercept}, \code{n_components}, \code{rmsecv} and
\code{vip}. The first entry of a path is for no components. \code{predict}, \code{forecast} and \code{diagnose} give
data frames, and \code{transform} the scores.
}
\examples{
if (loeve_available()) withAutoprint({
  fit <- pls(mpg ~ ., data = mtcars, scale = TRUE)
  coef(fit)
  predict(fit, mtcars[1:3, ])
})
}
