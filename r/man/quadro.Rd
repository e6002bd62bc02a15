\name{quadro}
\alias{quadro}
\alias{predict.loeve_quadro}
\alias{coef.loeve_quadro}
\title{Sparse quadratic classification}
\description{
Find the sparse quadratic that best separates two classes.
}
\usage{
quadro(x, y = NULL, data = NULL, ..., keep_data = "session")
\method{predict}{loeve_quadro}(object, newdata = NULL, ...)
\method{coef}{loeve_quadro}(object, ...)
}
\arguments{
\item{x, y, data}{A formula and a data frame; or a matrix or data frame, and the labels.}
\item{keep_data}{Where the fit keeps its data, so that \code{newdata} can be left out. See \code{\link{save_fit}}.}
\item{object}{A fit.}
\item{newdata}{New rows. The default is the training data.}
\item{...}{\code{strength}, which is tuned by default, and \code{moments = "auto"}, \code{"sample"}, \code{"t"} or
\code{"catoni"}.}
}
\value{
A list of class \code{loeve_quadro}, with \code{terms}, \code{quadratic}, \code{linear} and \code{threshold}.
\code{predict} gives each row's \code{class}, and a \code{decision} that is positive for the second of \code{classes}.
}
\examples{
if (loeve_available()) withAutoprint({
  flowers <- subset(iris, Species != "setosa")
  fit <- quadro(Species ~ ., flowers)
  table(predict(fit)$class, flowers$Species)
})
}
