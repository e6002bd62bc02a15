\name{fdapace}
\alias{FPCA}
\alias{MakeFPCAInputs}
\alias{SelectK}
\alias{Sparsify}
\alias{CreatePathPlot}
\alias{fitted.loeve_FPCA}
\alias{predict.loeve_FPCA}
\alias{print.loeve_FPCA}
\alias{summary.loeve_FPCA}
\alias{plot.loeve_FPCA}
\alias{$.loeve_FPCA}
\alias{[[.loeve_FPCA}
\title{A way in for fdapace scripts}
\description{
With these, the usual script for the package fdapace runs after a change of its \code{library} line. Results have its
shapes, signs and order of subjects. \code{FPCA} uses loeve's default estimator, and says so. Given a bandwidth or a
kernel, it smooths as fdapace does, with a Gaussian kernel and bandwidths of 5 and 10 percent of the range by default.
}
\usage{
FPCA(Ly, Lt, optns = list())
MakeFPCAInputs(IDs = NULL, tVec, yVec, na.rm = FALSE, sort = FALSE,
  deduplicate = FALSE)
SelectK(fpcaObj, criterion = "FVE", FVEthreshold = 0.95, Ly = NULL,
  Lt = NULL)
Sparsify(samp, pts, sparsity, aggressive = FALSE, fragment = FALSE)
CreatePathPlot(fpcaObj, subset = seq_len(nrow(fpcaObj$xiEst)), K = NULL,
  inputData = fpcaObj$inputData,
  showObs = !is.null(inputData), obsOnly = FALSE,
  showMean = FALSE, derOptns = list(p = 0), ...)
\method{fitted}{loeve_FPCA}(object, K = NULL, derOptns = list(p = 0), ciOptns = list(),
  ...)
\method{predict}{loeve_FPCA}(object, newLy, newLt, sigma2 = NULL, K = NULL,
  xiMethod = "CE", ...)
\method{print}{loeve_FPCA}(x, ...)
\method{summary}{loeve_FPCA}(object, ...)
\method{plot}{loeve_FPCA}(x, ...)
}
\arguments{
\item{Ly, Lt, newLy, newLt}{Lists of each subject's values and times.}
\item{optns}{Options. See Details.}
\item{IDs, tVec, yVec}{Columns of ids, times and values; or without ids, times and a matrix.}
\item{na.rm, sort, deduplicate}{Whether to drop incomplete rows, sort each subject's times, and average the values at
one time.}
\item{fpcaObj, object, x}{A result of \code{FPCA}.}
\item{criterion, FVEthreshold}{\code{"FVE"} and its threshold, \code{"AIC"}, \code{"BIC"} or a number.}
\item{samp, pts, sparsity}{A matrix of curves, its times, and the numbers of visits to draw from.}
\item{aggressive, fragment, sigma2, xiMethod}{Only their defaults are honoured.}
\item{subset, inputData, showObs, obsOnly, showMean}{The subjects, their data, and whether to draw the visits, only
those, and the mean.}
\item{K}{The number of components.}
\item{derOptns}{\code{p}, the order of the derivative. It is exact, so it takes no bandwidth.}
\item{ciOptns}{\code{alpha}, and \code{cvgMethod = "band"} or \code{"interval"}.}
\item{...}{For \code{CreatePathPlot}, arguments of \code{matplot}.}
}
\details{
These options are honoured: \code{userBwMu}, \code{userBwCov}, \code{kernel} (\code{"gauss"} or \code{"epan"}),
\code{methodBwMu} and \code{methodBwCov} (\code{"CV"}), \code{nRegGrid}, \code{methodSelectK}, \code{FVEthreshold},
\code{maxK}, \code{lean} and \code{plot}. \code{dataType} sets the default size of the grid, and \code{verbose} has
nothing more to print.

These are taken only at the value that loeve works with: \code{error = TRUE}, \code{methodXi = "CE"}, \code{methodRho
= "vanilla"}, \code{methodMuCovEst = "smooth"}, \code{useBinnedData = "OFF"}, and \code{FALSE} for
\code{useBinnedCov}, \code{usergrid}, \code{shrink}, \code{fitEigenValues} and \code{useBW1SE}. Any other option is an
error that names it.

Not covered: fdapace's other functions, such as \code{FPCAder}, \code{FClust}, \code{FLM}, \code{Wiener} and its other
plots. When smoothing, the mean and covariance are fdapace's, but the noise variance and the quadrature are loeve's,
so eigenvalues and scores differ a little.
}
\value{
\code{FPCA} gives \code{mu}, \code{workGrid}, \code{lambda}, \code{phi}, \code{xiEst}, \code{xiVar}, \code{sigma2},
\code{smoothedCov}, \code{fittedCov}, \code{cumFVE}, \code{selectK} and, as \code{fit}, the \code{\link{fpca}} behind
them. \code{inputData} and \code{obsGrid} are there for this R session, and are saved only if \code{lean = FALSE} is
given. The subjects' scores, \code{xiEst} and \code{xiVar}, are saved with the rest; \code{fit} alone holds nothing of any
subject.
}
\examples{
if (loeve_available()) withAutoprint({
  inputs <- MakeFPCAInputs(ChickWeight$Chick, ChickWeight$Time, ChickWeight$weight)
  result <- FPCA(inputs$Ly, inputs$Lt)
  result$lambda
  CreatePathPlot(result, subset = 1:5)
})
}
